"""Every dataset that this process knows, and the threads that keep them current and in shape."""

import contextlib
import gc
import threading
import time
from collections.abc import Callable

from heatlink import times
from heatlink.datasets.live import LiveDataset
from heatlink.datasets.state import NEW_SETTINGS, State
from heatlink.errors import NotFound, Unavailable
from heatlink.settings import Settings
from heatlink.store import blobs, datasets, jobs, log, tallies
from heatlink.store.database import Database
from heatlink.threads import repeat

PRELOADED = 8
POLL_SECONDS, UPKEEP_SECONDS = 1.0, 0.05
# With no word from the database for this long, the process cannot tell how far behind it is.
BLIND_AFTER_SECONDS = 5.0


class Registry:
    def __init__(self, db: Database, settings: Settings) -> None:
        self.db = db
        self.by_name: dict[str, LiveDataset] = {}
        self.synced_at = 0.0
        """Every commit before this `time.monotonic` has been applied."""
        self._settings = settings
        self._listing = threading.Lock()
        self.is_prepared = self._started = False
        self._stopping, self._changed = threading.Event(), threading.Event()
        self._threads: list[threading.Thread] = []

    def start(self, prepare: Callable[[], None] = lambda: None) -> None:
        """`prepare` runs in the background, before any rows are cached."""
        self._prepare = prepare
        self.db.dialect.mark_served()
        with contextlib.suppress(Unavailable):  # a read-only database can still be served
            datasets.create(self.db, "default", NEW_SETTINGS, only_ever_once=True)
        self.sync()
        housekeeping = min(self._settings.log_retention_seconds, 5)
        self._threads = [
            repeat("follower", self._follow, 0, self._stopping),
            repeat("upkeep", self._keep_up, 0, self._stopping),
            repeat("housekeeper", self._keep_house, housekeeping, self._stopping),
        ]

    def stop(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def why_not_ready(self) -> str | None:
        if not self._started:
            return "Kernels and datasets are still loading."
        if time.monotonic() - self.synced_at > BLIND_AFTER_SECONDS:
            return "The database cannot be read, so lists may be out of date."
        return None

    def loaded(self) -> list[tuple[LiveDataset, State]]:
        return [(live, state) for live in self.by_name.values() if (state := live.state)]

    def refresh(self) -> None:
        """Learn which datasets exist, and their versions."""
        with self.db.dialect.reading_news(), self._listing:
            with self.db.snapshot() as conn:
                rows = datasets.versions(conn)
            known = {(live.key, live.id): live for live in self.by_name.values()}
            lives = [
                known.get((row.key, row.id)) or LiveDataset(self.db, row, self._changed)
                for row in rows
            ]
            for row, live in zip(rows, lives, strict=True):
                live.hear_of(row.version)
            self.by_name = {live.name: live for live in lives}

    def sync(self) -> None:
        """Bring the datasets in memory up to date."""
        began = time.monotonic()
        self.refresh()
        for live, state in self.loaded():
            if state.version < live.heard_of:
                with contextlib.suppress(NotFound):
                    live.follow()
        self.synced_at = began

    def find(self, name: str) -> LiveDataset:
        """The dataset of that name as of now, which another process may just have created."""
        self.refresh()
        if name not in self.by_name:
            raise NotFound(f"There is no dataset '{name}'. Create it with PUT /v1/datasets/{name}.")
        return self.by_name[name]

    def create(self, name: str) -> bool:
        created = datasets.create(self.db, name, NEW_SETTINGS)
        self.refresh()
        return created

    def delete(self, name: str) -> None:
        datasets.hide(self.db, self.find(name).key)
        self.refresh()

    def _follow(self) -> None:
        self.db.dialect.wait_for_news(POLL_SECONDS)
        self.sync()

    def _keep_up(self) -> None:
        if not self._started:
            self._warm_up()
        self._changed.clear()
        # A change is folded in at once, since every query must correct for it until then.
        if not self._maintain():
            self._changed.wait(UPKEEP_SECONDS)

    def _warm_up(self) -> None:
        self._prepare()
        self.is_prepared = True
        with self.db.snapshot() as conn:
            rows = sorted(datasets.living(conn), key=lambda row: -row.changed_at)
        for row in rows[:PRELOADED]:
            with contextlib.suppress(NotFound):
                self.find(row.name).current()
        while not self._stopping.is_set() and self._maintain():
            if all(state.engine.is_warm for _, state in self.loaded()):
                break
        # What lives now stays, so no later garbage collection need pause to look at it.
        gc.collect()
        gc.freeze()
        self._started = True

    def _maintain(self) -> bool:
        loaded = self.loaded()
        budgets = share_budget(
            self._settings.cache_mb << 20, [s.engine.wanted_bytes for _, s in loaded]
        )
        worked = [live.maintain(budget) for (live, _), budget in zip(loaded, budgets, strict=True)]
        return any(worked)

    def _keep_house(self) -> None:
        for live, _ in self.loaded():
            if time.monotonic() - live.used_at > 60 * self._settings.idle_minutes:
                live.unload()
        log.trim(self.db, times.now() - int(self._settings.log_retention_seconds * times.SECOND))
        jobs.expire(self.db, self._settings.job_retention_days)
        steps = blobs.purge, datasets.purge, tallies.expire
        while not self._stopping.wait(0.005) and any(step(self.db) for step in steps):
            pass


def share_budget(total: int, wants: list[int]) -> list[int]:
    """Meet the smallest wants first, and split what is left evenly among the rest."""
    shares = [0] * len(wants)
    for served, index in enumerate(sorted(range(len(wants)), key=wants.__getitem__)):
        shares[index] = min(wants[index], total // (len(wants) - served))
        total -= shares[index]
    return shares
