"""The write path: one thread commits what requests have queued, then applies the log."""

import asyncio
import queue
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from heatlink.datasets import edits
from heatlink.datasets.edits import LinkRequest
from heatlink.datasets.live import LiveDataset
from heatlink.errors import NotFound, Overloaded, Unavailable
from heatlink.store.database import Database
from heatlink.store.log import Edit, editing

T = TypeVar("T")

MAX_QUEUED_WRITES = 2000
MAX_QUEUED_LINKS = 500_000
MAX_GROUP_LINKS = 20_000
MAX_PAUSE, GATHERING = 0.005, 0.001  # seconds


@dataclass(slots=True)
class _Write:
    dataset: LiveDataset
    work: Callable[[Edit], Any] | LinkRequest
    size: int
    done: asyncio.Future[Any]


class Writer:
    """Each call returns its result and the version, once both durable and visible to reads."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._waiting: list[_Write] = []
        self._batches: queue.SimpleQueue[list[_Write] | None] = queue.SimpleQueue()
        self._idle = threading.Event()
        self._busy, self._slow_commits = False, 0
        self._loop = asyncio.get_running_loop()
        self.queued = self._queued_links = 0
        self._thread = threading.Thread(target=self._serve, name="writer", daemon=True)
        self._thread.start()

    async def run(self, dataset: LiveDataset, work: Callable[[Edit], T]) -> tuple[T, int]:
        """Run `work` in a transaction of its own."""
        return await self._submit(dataset, work, 1)

    async def add_links(self, dataset: LiveDataset, links: LinkRequest) -> tuple[int, int]:
        """Add links, in a commit shared with whichever other additions are waiting."""
        return await self._submit(dataset, links, len(links))

    def stop(self) -> None:
        self._batches.put(None)
        self._thread.join()

    def _submit(
        self, dataset: LiveDataset, work: Any, size: int
    ) -> asyncio.Future[tuple[Any, int]]:
        if self.queued >= MAX_QUEUED_WRITES or self._queued_links >= MAX_QUEUED_LINKS:
            raise Overloaded("Too many writes are waiting. Retry shortly.")
        self.queued += 1
        self._queued_links += size
        write = _Write(dataset, work, size, self._loop.create_future())
        self._waiting.append(write)
        if not self._busy:
            self._busy = True
            self._loop.call_soon(self._hand_over)  # after the other requests that are ready
        return write.done

    def _hand_over(self) -> None:
        """Give the thread what is waiting and, if commits are brief, the interpreter too.

        Beside a busy event loop, the thread would wait for the GIL after each of its many calls
        into the database, and a commit of one millisecond would take thirty.
        """
        batch, self._waiting = self._waiting, []
        self._busy = bool(batch)
        if batch:
            self._idle.clear()
            self._batches.put(batch)
            # A slow disk or a distant database would waste the pause, so it is then only tried
            # now and again.
            if self._slow_commits < 3 or self._slow_commits % 32 == 0:
                self._slow_commits = 0 if self._idle.wait(MAX_PAUSE) else self._slow_commits + 1
            else:
                self._slow_commits += 1

    def _serve(self) -> None:
        while batch := self._batches.get():
            self._commit_each(_grouped(batch))
            # Callers who came together tend to return together, and may then share a commit again.
            delay = GATHERING if len(batch) > 2 else 0
            self._loop.call_soon_threadsafe(self._loop.call_later, delay, self._hand_over)
            self._idle.set()

    def _commit_each(self, groups: list[list[_Write]]) -> Unavailable | None:
        for position, group in enumerate(groups):
            if outage := self._commit(group):
                # Each further group would wait out the same timeout.
                rest = [write for later in groups[position + 1 :] for write in later]
                self._answer(rest, [outage] * len(rest))
                return outage
        return None

    def _commit(self, group: list[_Write]) -> Unavailable | None:
        dataset, work = group[0].dataset, group[0].work
        committed = False
        try:
            with editing(self._db, dataset.key) as edit:
                requests = [write.work for write in group if not callable(write.work)]
                results = [work(edit)] if callable(work) else edits.add_links(edit, requests)
            committed = True
            dataset.follow(edit)
        except Exception as error:
            if len(group) == 1 or committed or isinstance(error, Unavailable | NotFound):
                self._answer(group, [error] * len(group))
                return error if isinstance(error, Unavailable) else None
            return self._commit_each([[write] for write in group])  # each succeeds or fails alone
        self._answer(group, [(result, edit.version) for result in results])
        return None

    def _answer(self, group: list[_Write], outcomes: Sequence[Any]) -> None:
        def settle() -> None:
            for write, outcome in zip(group, outcomes, strict=True):
                self.queued -= 1
                self._queued_links -= write.size
                if write.done.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    write.done.set_exception(outcome)
                else:
                    write.done.set_result(outcome)

        self._loop.call_soon_threadsafe(settle)


def _grouped(writes: list[_Write]) -> list[list[_Write]]:
    """Waiting writes are concurrent, so a dataset's additions may be gathered out of order."""
    groups: list[list[_Write]] = []
    gathering: dict[int, tuple[list[_Write], int]] = {}
    for write in writes:
        group, size = gathering.get(write.dataset.key, ([], 0))
        if callable(write.work) or size + write.size > MAX_GROUP_LINKS:
            group, size = [], 0
        if not group:
            groups.append(group)
        group.append(write)
        if not callable(write.work):
            gathering[write.dataset.key] = group, size + write.size
    return groups
