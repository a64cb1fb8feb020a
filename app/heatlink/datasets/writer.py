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
        self._queue: queue.SimpleQueue[_Write | None] = queue.SimpleQueue()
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
        self._queue.put(None)
        self._thread.join()

    def _submit(
        self, dataset: LiveDataset, work: Any, size: int
    ) -> asyncio.Future[tuple[Any, int]]:
        if self.queued >= MAX_QUEUED_WRITES or self._queued_links >= MAX_QUEUED_LINKS:
            raise Overloaded("Too many writes are waiting. Retry shortly.")
        self.queued += 1
        self._queued_links += size
        write = _Write(dataset, work, size, self._loop.create_future())
        self._queue.put(write)
        return write.done

    def _serve(self) -> None:
        while True:
            waiting = [self._queue.get()]
            while not self._queue.empty():
                waiting.append(self._queue.get())
            groups = _grouped([write for write in waiting if write is not None])
            for position, group in enumerate(groups):
                if outage := self._commit(group):
                    # Each further group would wait out the same timeout.
                    rest = [write for later in groups[position + 1 :] for write in later]
                    self._answer(rest, [outage] * len(rest))
                    break
            if waiting[-1] is None:
                return

    def _commit(self, group: list[_Write]) -> Unavailable | None:
        dataset, work = group[0].dataset, group[0].work
        committed = False
        try:
            with editing(self._db, dataset.key) as edit:
                requests = [write.work for write in group if not callable(write.work)]
                results = [work(edit)] if callable(work) else edits.add_links(edit, requests)
            committed = True
            dataset.follow()
        except Exception as error:
            if len(group) == 1 or committed or isinstance(error, Unavailable | NotFound):
                self._answer(group, [error] * len(group))
                return error if isinstance(error, Unavailable) else None
            for write in group:  # each succeeds or fails alone
                self._commit([write])
        else:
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
