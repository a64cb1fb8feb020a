"""A dataset that follows its log. That is the only way in which its state changes."""

import dataclasses
import threading
import time

from heatlink.datasets.state import News, State, advance, load
from heatlink.store import datasets, log
from heatlink.store.database import Database
from heatlink.store.datasets import DatasetRow


class LiveDataset:
    def __init__(self, db: Database, row: DatasetRow) -> None:
        self.key: int = row.key
        self.id: str = row.id
        self.name: str = row.name
        self.state: State | None = None
        """None while the dataset is not in memory."""
        self.heard_of: int = row.version
        """The highest version that this process has been told of."""
        self.used_at = time.monotonic()
        self._db = db
        self._lock = threading.Lock()

    def current(self) -> State:
        """The state as of every commit so far, loaded if need be."""
        with self._lock:
            self.used_at = time.monotonic()
            return self._catch_up()

    def follow(self) -> None:
        """Apply every commit so far, if the dataset is in memory."""
        with self._lock:
            if self.state is not None:
                self._catch_up()

    def unload(self) -> None:
        with self._lock:
            self.state = None

    def maintain(self, cache_budget: int) -> bool:
        """One piece of the engine's upkeep. False if none was due."""
        state = self.state
        if state is None or not state.engine.maintain(cache_budget):
            return False
        # After a compaction the state would keep the old arenas alive until the next write.
        if self._lock.acquire(blocking=False):
            if self.state is not None and self.state.graph is not self.state.engine.graph.snapshot:
                self.state = dataclasses.replace(self.state, graph=self.state.engine.graph.snapshot)
            self._lock.release()
        return True

    def _catch_up(self) -> State:
        state = self.state
        with self._db.snapshot() as conn:
            row = datasets.get(conn, self.key)
            if state is not None and row.version == state.version:
                return state
            changes = state and log.changes_since(conn, self.key, state.version)
            if state is None or not changes:
                self.state = load(self._db.dialect, conn, row)
                return self.state
            news = News.read(conn, row, changes)
        try:
            self.state = advance(state, news)
        except BaseException:
            self.state = None  # half applied, so it must be loaded anew
            raise
        return self.state
