"""A graph together with its caches, and the background work that keeps both in shape."""

import math
import time

from heatlink.arrays import Array, cores, in_threads
from heatlink.graph.adjacency import Graph, Snapshot
from heatlink.scoring.rowcache.cache import RowCache, RowPlan
from heatlink.scoring.rowcache.gate import Gate
from heatlink.scoring.rowcache.layout import NO_CACHE, Cached
from heatlink.scoring.windows import WindowStore

# Past this many changed users, correcting each query costs more than building the rows anew.
MAX_STALE_USERS = 5000
# Rows built in the middle of an import would be dropped by its next step, which takes the
# longer to apply the larger the graph is.
QUIET_SECONDS, QUIET_SECONDS_PER_LINK = 0.5, 1e-7
KEPT_SECONDS = 3600  # for which a cache outlasts its last use
# Where memory is short, rows come first: they take long to build, and a list is many times slower
# without them. Windows get what is left, and this share at least unless the default uses rows.
WINDOWS_SHARE = 1 / 8
BUILD_STEP_SECONDS, FOLD_SECONDS = 0.02, 0.002


class Engine:
    def __init__(self, graph: Graph) -> None:
        self.graph, self._all_exact = graph, False
        self.gate = Gate()
        self.cache: RowCache | None = None
        self.windows = WindowStore()
        self._rows_want = 0
        """The bytes that the rows would take if memory were free, as of the last plan."""
        self._plan: RowPlan | None = None
        self._dropped_at = -math.inf
        self.asked_at = -math.inf
        """When a list last had a formula that rows can serve."""
        self.default_uses_rows = True

    @property
    def wants_rows(self) -> bool:
        """While it is false, no rows are built or kept up."""
        return self.default_uses_rows or time.monotonic() < self.asked_at + KEPT_SECONDS

    def cached(self, snapshot: Snapshot) -> Cached:
        """The cached rows as of `snapshot`. Hold the gate while they are in use."""
        cache = self.cache
        return NO_CACHE if cache is None else cache.view(snapshot)

    def add(
        self, shape: tuple[int, int], users: Array, items: Array, seconds: Array | None = None
    ) -> None:
        with self.graph.lock:
            self._note(users, shape[1])
            self.graph.add(shape, users, items, seconds)

    def remove(self, users: Array, items: Array) -> None:
        with self.graph.lock:
            self._note(users, 0)
            self.graph.remove(users, items)

    def _note(self, users: Array, item_count: int) -> None:
        cache, snapshot = self.cache, self.graph.snapshot
        if cache is not None and item_count <= cache.width and len(users) <= 2 * MAX_STALE_USERS:
            cache.note(snapshot, users.tolist())
            backlog = cache.stale_links + len(users)
            if len(cache.stale) <= MAX_STALE_USERS and backlog <= snapshot.links // 2 + 1000:
                return
        if cache is not None or len(users) > MAX_STALE_USERS:
            self.cache, self._dropped_at = None, time.monotonic()

    @property
    def cached_bytes(self) -> int:
        cache = self.cache
        return (cache.nbytes if cache else 0) + self.windows.nbytes

    @property
    def wanted_bytes(self) -> int:
        with_reserve = math.ceil(self._rows_want / (1 - self._reserved_share))
        return max(self._rows_want + self.windows.wanted_bytes, with_reserve)

    @property
    def _reserved_share(self) -> float:
        return 0 if self.default_uses_rows else WINDOWS_SHARE

    @property
    def is_warm(self) -> bool:
        cache = self.cache
        return not self.wants_rows or (cache is not None and cache.is_built)

    def maintain(self, budget: int, hurry: bool = False) -> bool:
        """Do one short piece of upkeep, with `budget` bytes for caches. False if none was due.

        One thread calls this, beside any number of readers and the writer.
        """
        cache, reserved = self.cache, int(budget * self._reserved_share)
        for_windows = max(budget - self._rows_want, reserved)
        if self.windows.allow(for_windows, idle_seconds=KEPT_SECONDS):
            return True
        budget -= reserved
        if self.graph.is_fragmented:
            self.graph.compact()
        elif not (self.wants_rows or hurry):
            self.cache, self._plan, self._rows_want = None, None, 0
            return cache is not None
        elif cache is None:
            quiet = QUIET_SECONDS + QUIET_SECONDS_PER_LINK * self.graph.snapshot.links
            if not hurry and time.monotonic() < self._dropped_at + quiet:
                return False
            self._replan(budget)
        elif self._is_misplanned(cache, budget):
            self.cache = None
        elif cache.fold or cache.stale:
            self._fold(cache)
        elif not cache.is_built:
            self._build(cache, hurry)
        else:
            return False
        return True

    def settle(self, budget: int, for_all_heat: bool = False) -> None:
        """Do all the upkeep now, building rows on every core.

        Callers that need every item's heat have no use for bounds, and get exact rows only.
        """
        self._all_exact = for_all_heat
        while self.maintain(budget, hurry=True):
            pass

    def _build(self, cache: RowCache, hurry: bool) -> None:
        with self.graph.lock:
            if cache.stale or self.cache is not cache:
                return
            graph = self.graph.snapshot
        if hurry:
            slots = iter(cache.unbuilt().tolist())
            in_threads(lambda _: cache.build(graph, slots, math.inf), range(cores()))
        else:
            cache.build(graph, cache.unbuilt(), BUILD_STEP_SECONDS)
        cache.publish()

    def _replan(self, budget: int) -> None:
        """In two steps, so that the caller can set the budget by what the plan wants."""
        plan, self._plan = self._plan, None
        if plan is None:
            self._plan = RowPlan.of(self.graph.snapshot, self._all_exact)
            self._rows_want = self._plan.wanted_bytes
        else:
            with self.graph.lock:
                if len(self.graph.snapshot.items.spans) <= len(plan.items):
                    self.cache = RowCache(self.graph.snapshot, plan, budget)

    def _is_misplanned(self, cache: RowCache, budget: int) -> bool:
        grown = self.graph.snapshot.links > 1.5 * cache.planned_links + 1000
        cramped = min(budget, self._rows_want) > 2 * cache.budget
        return grown or cramped or cache.nbytes > budget

    def _fold(self, cache: RowCache) -> None:
        """Fold for a moment. Queries wait meanwhile, so this never waits for a write."""
        with self.gate:
            began = time.monotonic()
            while cache.fold or self._begin_fold(cache):
                cache.fold_some(self.graph.snapshot)
                if time.monotonic() > began + FOLD_SECONDS:
                    break
            spent, is_in_the_way = time.monotonic() - began, self.gate.has_readers
        if spent > FOLD_SECONDS:
            time.sleep(spent if is_in_the_way else 0)  # queries get at least half the time
            return
        with self.graph.lock:  # if a write was in the way, try again only after it
            pass

    def _begin_fold(self, cache: RowCache) -> bool:
        if not cache.stale or not self.graph.lock.acquire(blocking=False):
            return False
        try:
            if self.cache is cache:
                cache.begin_fold(self.graph.snapshot)
            return self.cache is cache
        finally:
            self.graph.lock.release()
