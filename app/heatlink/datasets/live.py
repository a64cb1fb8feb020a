"""A dataset that follows its log. That is the only way in which its state changes."""

import dataclasses
import threading
import time

from heatlink.datasets.state import News, State, advance, load
from heatlink.graph.leaders import Leaders
from heatlink.scoring.algorithms import formula_of
from heatlink.scoring.walk import is_plain
from heatlink.store import datasets, log
from heatlink.store.contents import Stored
from heatlink.store.database import Database
from heatlink.store.datasets import DatasetRow
from heatlink.store.log import Edit

LEADERS_SECONDS = 2
MAX_AWAITED_LINKS = 1000  # of other commits, which a write applies before it is answered


class LiveDataset:
    def __init__(
        self, db: Database, row: DatasetRow, changed: threading.Event | None = None
    ) -> None:
        """`changed` is set with each new state."""
        self.key: int = row.key
        self.id: str = row.id
        self.name: str = row.name
        self.state: State | None = None
        """None while the dataset is not in memory."""
        self.heard_of: int = row.version
        """The highest version that this process has been told of."""
        self.used_at = time.monotonic()
        self._db, self._changed = db, changed or threading.Event()
        self._led = -1, 0.0  # the version and the time at which the leaders were last checked
        self._lock, self._hearing = threading.Lock(), threading.Lock()

    def hear_of(self, version: int) -> None:
        """Reads will wait for that version."""
        with self._hearing:
            self.heard_of = max(self.heard_of, version)

    def current(self) -> State:
        """The state as of every commit so far, loaded if need be."""
        with self._lock:
            self.used_at = time.monotonic()
            return self._catch_up()

    def follow(self, own: Edit | None = None) -> None:
        """Apply every commit so far, if the dataset is in memory.

        Where this process's `own` commit is the next entry, the log need not be read back. Where
        it comes after an import's steps, those are left to the follower, or to the next reader.
        """
        if own and (state := self.state):
            is_next = own.version <= state.version + 1
            if not is_next and own.link_count - state.link_count > MAX_AWAITED_LINKS:
                self.hear_of(own.version)
                return
        with self._lock:
            if self.state is not None:
                news = own and News.of_entry(own)
                if news and news.head.version == self.state.version + 1:
                    self._advance(self.state, news)
                else:
                    self._catch_up()

    def unload(self) -> None:
        with self._lock:
            self.state = None

    def maintain(self, cache_budget: int) -> bool:
        """One piece of the engine's upkeep. False if none was due."""
        if (state := self.state) is not None:
            state.engine.default_uses_rows = is_plain(formula_of(state.settings["defaults"]))
        worked = state is not None and state.engine.maintain(cache_budget)
        if state and worked:
            state.last_view = None  # or it could keep dropped rows in memory
        if self._lock.acquire(blocking=False):
            try:
                self.state = self.state and self._tidied(self.state)
            finally:
                self._lock.release()
        return worked

    def _tidied(self, state: State) -> State:
        # After a compaction the state would keep the old arenas alive until the next write.
        if state.graph is not state.engine.graph.snapshot:
            state = dataclasses.replace(state, graph=state.engine.graph.snapshot)
        if state.version != self._led[0] and time.monotonic() > self._led[1] + LEADERS_SECONDS:
            self._led = (state.version, time.monotonic())
            counts = (state.recent, state.graph.items.degrees)
            if state.leaders.are_worn(*counts):
                state = dataclasses.replace(state, leaders=Leaders.of(*counts))
        return state

    def _catch_up(self) -> State:
        state = self.state
        with self._db.snapshot() as conn:
            row = datasets.get(conn, self.key, self.id)
            if state is not None and row.version == state.version:
                return state
            if state is not None and row.version < state.version:
                self.heard_of = row.version  # the database has been put back to an earlier moment
            changes = state and log.changes_since(conn, self.key, state.version)
            if state is None or not changes:
                self.state = load(Stored(self._db.dialect, conn, row))
                return self.state
            news = News.read(conn, row, changes)
        return self._advance(state, news)

    def _advance(self, state: State, news: News) -> State:
        try:
            self.state = advance(state, news)
        except BaseException:
            self.state = None  # half applied, so it must be loaded anew
            raise
        self._changed.set()
        return self.state
