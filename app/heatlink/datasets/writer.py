"""The write path: threads commit what requests have queued, then apply the log.

Each dataset has a line of its own, so one that another process keeps locked holds up no other.
"""

import asyncio
import queue
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from heatlink.datasets import edits
from heatlink.datasets.edits import LinkRequest
from heatlink.datasets.live import LiveDataset
from heatlink.errors import NotFound, Overloaded, Unavailable
from heatlink.schemas.datasets import ItemUpdates
from heatlink.store.database import Database
from heatlink.store.log import Edit, editing

# For one dataset. All of them together may have twice as many, so that a stuck one leaves room.
MAX_QUEUED_WRITES = 2000
MAX_QUEUED_LINKS = 500_000
MAX_GROUP_LINKS = 20_000
MAX_PAUSE, GATHERING = 0.005, 0.001  # seconds
# While the event loop has no idle time, commits keep to about a twentieth of it, by growing larger.
BUSY, SPACING, MAX_SPACING = 0.8, 20, 0.03


@dataclass(slots=True)
class _Write:
    work: Callable[[Edit], Any] | LinkRequest | ItemUpdates
    size: int
    done: asyncio.Future[Any]


@dataclass(slots=True)
class _Backlog:
    """Writes that have not been answered."""

    writes: int = 0
    links: int = 0

    def is_full(self, shares: int) -> bool:
        return self.writes >= shares * MAX_QUEUED_WRITES or self.links >= shares * MAX_QUEUED_LINKS


@dataclass(slots=True)
class _Line:
    """One dataset's writes. It exists while any are waiting or being committed."""

    dataset: LiveDataset
    waiting: list[_Write] = field(default_factory=list)
    backlog: _Backlog = field(default_factory=_Backlog)
    due_at: float = 0
    """Until then, a busy event loop goes on gathering writes."""


class Writer:
    """Each call returns its result and the version, once both durable and visible to reads."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._lines: dict[LiveDataset, _Line] = {}
        self._batches: queue.SimpleQueue[tuple[_Line, list[_Write]] | None] = queue.SimpleQueue()
        self._committed = threading.Event()
        self._slow_commits, self._is_busy, self._resumed_at = 0, False, (0.0, 0.0)
        self._loop = asyncio.get_running_loop()
        self.backlog = _Backlog()
        self._threads = [
            threading.Thread(target=self._serve, name="writer", daemon=True)
            for _ in range(db.dialect.writers)
        ]
        for thread in self._threads:
            thread.start()

    async def run[T](self, dataset: LiveDataset, work: Callable[[Edit], T]) -> tuple[T, int]:
        """Run `work` in a transaction of its own."""
        return await self._submit(dataset, work, 1)

    async def add_links(self, dataset: LiveDataset, links: LinkRequest) -> tuple[int, int]:
        """Add links, in a commit shared with whichever other additions are waiting."""
        return await self._submit(dataset, links, len(links))

    async def update_items(self, dataset: LiveDataset, updates: ItemUpdates) -> int:
        """In a commit shared with other waiting updates. Returns only the version."""
        return (await self._submit(dataset, updates, len(updates.items)))[1]

    def stop(self) -> None:
        for _ in self._threads:
            self._batches.put(None)
        for thread in self._threads:
            thread.join()

    def _submit(
        self, dataset: LiveDataset, work: Any, size: int
    ) -> asyncio.Future[tuple[Any, int]]:
        line = self._lines.get(dataset)
        if self.backlog.is_full(2) or (line and line.backlog.is_full(1)):
            raise Overloaded("Too many writes are waiting. Retry shortly.")
        if line is None:
            line = self._lines[dataset] = _Line(dataset)
            self._loop.call_soon(self._hand_over, line)  # after the other requests that are ready
        line.waiting.append(write := _Write(work, size, self._loop.create_future()))
        self._count(line, 1, size)
        return write.done

    def _count(self, line: _Line, writes: int, links: int) -> None:
        for backlog in (self.backlog, line.backlog):
            backlog.writes += writes
            backlog.links += links

    def _gather(self, line: _Line, since: tuple[float, float] | None = None) -> None:
        """Hand over once the loop has had time to spare `since` a reading of the clocks."""
        now = time.monotonic(), time.thread_time()
        is_busy = since is None or now[1] - since[1] > BUSY * (now[0] - since[0])
        if is_busy and now[0] < line.due_at and line.backlog.links < MAX_GROUP_LINKS:
            self._loop.call_later(GATHERING, self._gather, line, now)
        else:
            self._hand_over(line)

    def _hand_over(self, line: _Line) -> None:
        """Give a thread what is waiting and, if commits are brief, the interpreter too.

        Beside a busy event loop, the thread would wait for the GIL after each of its many calls
        into the database, and a commit of one millisecond would take thirty.
        """
        batch, line.waiting = line.waiting, []
        if not batch:
            del self._lines[line.dataset]
            return
        self._committed.clear()
        self._note_load()
        self._batches.put((line, batch))
        # A slow disk or a distant database would waste the pause, so it is then only tried now
        # and again.
        if self._slow_commits < 3 or self._slow_commits % 32 == 0:
            self._slow_commits = 0 if self._committed.wait(MAX_PAUSE) else self._slow_commits + 1
        else:
            self._slow_commits += 1
        self._resumed_at = time.monotonic(), time.thread_time()

    def _note_load(self) -> None:
        """Whether the loop has worked for most of the time since the last commit ended."""
        (then, worked), now = self._resumed_at, time.monotonic()
        self._is_busy = time.thread_time() - worked > BUSY * (now - then) > GATHERING

    def _serve(self) -> None:
        while turn := self._batches.get():
            line, batch = turn
            began = time.thread_time()
            self._commit_each(line, _grouped(batch))
            spacing = min(SPACING * (time.thread_time() - began), MAX_SPACING)
            line.due_at = time.monotonic() + spacing
            # Callers who came together tend to return together, and may then share a commit again.
            waits = len(batch) > 2 or self._is_busy
            self._loop.call_soon_threadsafe(self._gather if waits else self._hand_over, line)
            self._committed.set()

    def _commit_each(self, line: _Line, groups: list[list[_Write]]) -> Unavailable | None:
        for position, group in enumerate(groups):
            if outage := self._commit(line, group):
                # Each further group would wait out the same timeout.
                rest = [write for later in groups[position + 1 :] for write in later]
                self._answer(line, rest, [outage] * len(rest))
                return outage
        return None

    def _commit(self, line: _Line, group: list[_Write]) -> Unavailable | None:
        dataset, committed = line.dataset, False
        try:
            with editing(self._db, dataset.key, dataset.id) as edit:
                results = _results_of(edit, [write.work for write in group])
            committed = True
            dataset.follow(edit)
        except Exception as error:
            if len(group) == 1 or committed or isinstance(error, Unavailable | NotFound):
                self._answer(line, group, [error] * len(group))
                return error if isinstance(error, Unavailable) else None
            return self._commit_each(line, [[write] for write in group])  # so each fails alone
        self._answer(line, group, results, edit.version)
        return None

    def _answer(
        self, line: _Line, group: list[_Write], outcomes: Sequence[Any], version: int = 0
    ) -> None:
        def settle() -> None:
            self._count(line, -len(group), -sum(write.size for write in group))
            for write, outcome in zip(group, outcomes, strict=True):
                if write.done.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    write.done.set_exception(outcome)
                else:
                    write.done.set_result((outcome, version))

        self._loop.call_soon_threadsafe(settle)


def _results_of(edit: Edit, works: list[Any]) -> Sequence[Any]:
    """`works` are all of one kind."""
    if callable(works[0]):
        return [works[0](edit)]
    if isinstance(works[0], ItemUpdates):
        edits.update_items(edit, [update for work in works for update in work.items])
        return [None] * len(works)
    return edits.add_permitted_links(edit, works)


def _grouped(writes: list[_Write]) -> list[list[_Write]]:
    """Waiting writes are concurrent, so those of one kind may be gathered past the others."""
    groups: list[list[_Write]] = []
    gathered: dict[bool, tuple[list[_Write], int]] = {}
    for write in writes:
        if callable(write.work):
            groups.append([write])
            continue
        group, size = gathered.get(kind := isinstance(write.work, ItemUpdates), ([], 0))
        if not group or size + write.size > MAX_GROUP_LINKS:
            group, size = [], 0
            groups.append(group)
        group.append(write)
        gathered[kind] = group, size + write.size
    return groups
