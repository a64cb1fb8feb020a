"""The event loop's door to the datasets. Nothing that it does on the loop is slow."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from sqlalchemy import Connection

from heatlink.arrays import cores
from heatlink.datasets.counter import FLUSH_SECONDS, ListCounter
from heatlink.datasets.live import LiveDataset
from heatlink.datasets.registry import Registry
from heatlink.datasets.state import State
from heatlink.datasets.writer import Writer
from heatlink.errors import Overloaded, Problem, Unavailable
from heatlink.scoring.query import UNLIMITED
from heatlink.scoring.top import OverBudget
from heatlink.settings import Settings
from heatlink.store.database import Database
from heatlink.threads import repeat

# In links visited: about two milliseconds.
INLINE_BUDGET = 2_000_000
MAX_WAITING = 256
VERSION_WAIT_SECONDS = 2.0


class Lane:
    """A thread pool that refuses work instead of queueing it without end."""

    def __init__(self, name: str, threads: int) -> None:
        self._pool = ThreadPoolExecutor(threads, name)
        self.waiting = 0

    async def run[T](self, work: Callable[[], T]) -> T:
        if self.waiting >= MAX_WAITING:
            raise Overloaded("Too many slow requests are waiting. Retry shortly.")
        self.waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._pool, work)
        finally:
            self.waiting -= 1

    def stop(self) -> None:
        self._pool.shutdown(cancel_futures=True)


class Service:
    def __init__(self, settings: Settings, prepare: Callable[[], None]) -> None:
        self.settings = settings
        self.db = Database.of(settings, reserved=1)  # one listens for changes
        self.db.migrate()
        self.registry = Registry(self.db, settings)
        self.registry.start(prepare)
        self.writer = Writer(self.db)
        self.computing = Lane("compute", max(cores(), 2))
        self.computing_for_tokens = Lane("token", max(cores() // 2, 1))
        self.downloading = Lane("download", 2)
        self.blocking = Lane("database", 16)
        self._has_news = self.db.dialect.has_news
        self._under_way: dict[Callable[[], Any], asyncio.Future[Any]] = {}
        self.draining = False
        self.counter, self._stopping = ListCounter(), threading.Event()
        self._flusher = repeat("counter", self.store_counts, FLUSH_SECONDS, self._stopping)

    def store_counts(self) -> None:
        self.counter.flush(self.db)

    def stop(self) -> None:
        lanes = self.computing, self.computing_for_tokens, self.downloading, self.blocking
        for part in (*lanes, self.writer, self.registry):
            part.stop()
        self._stopping.set()
        self._flusher.join()
        with contextlib.suppress(Problem):
            self.store_counts()
        self.db.close()

    async def find(self, name: str) -> LiveDataset:
        """The dataset, which need not be in memory."""
        # A shared refresh may have begun before this request. The next one cannot have.
        for _ in range(2):
            if self._has_news():
                await self._shared(self.registry.refresh)
        live = self.registry.by_name.get(name)
        return live or await self.blocking.run(lambda: self.registry.find(name))

    async def state(self, live: LiveDataset, min_version: int = 0) -> State:
        """The dataset's state, with every write that this process has acknowledged."""
        live.used_at = time.monotonic()
        state, deadline = live.state, live.used_at + VERSION_WAIT_SECONDS
        wanted = max(min_version, live.heard_of)
        while state is None or state.version < wanted:
            try:
                state = await self._shared(live.current)
            except Unavailable:
                if state is None or state.version < min_version:
                    raise
                break  # reads go on through an outage
            if state.version < min_version:
                if time.monotonic() > deadline:
                    raise Unavailable(
                        f"The dataset is at version {state.version}, "
                        f"before min_version {min_version}."
                    )
                await asyncio.sleep(0.02)
        return state

    async def read[T](self, work: Callable[[Connection], T]) -> T:
        """Run `work` on a snapshot of the database."""

        def in_snapshot() -> T:
            with self.db.snapshot() as conn:
                return work(conn)

        return await self.blocking.run(in_snapshot)

    async def _shared[T](self, work: Callable[[], T]) -> T:
        """Run `work` in a thread, or join the run of it that is under way."""
        task = self._under_way.get(work)
        if task is None or task.done():
            task = self._under_way[work] = asyncio.ensure_future(self.blocking.run(work))
            task.add_done_callback(lambda _: self._under_way.pop(work, None))
        result: T = await asyncio.shield(task)
        return result


def run_query[T](live: LiveDataset, work: Callable[[State, int], T], budget: int) -> T:
    """Run `work` on the newest state, with its cached rows held still."""
    state = live.state
    if state is None:
        if budget != UNLIMITED:
            raise OverBudget
        state = live.current()
    gate = state.engine.gate
    gate.enter(patient=budget == UNLIMITED)
    try:
        # The rows may have moved past `state` while this thread waited at the gate.
        newest = live.state
        return work(newest if newest and newest.engine is state.engine else state, budget)
    finally:
        gate.leave()
