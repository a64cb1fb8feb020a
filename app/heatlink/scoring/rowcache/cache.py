"""Dense rows of C = Aᵀ·diag(1/k)·A for the items that are dearest to walk.

C depends on no request, so one copy serves every λ. A changed user would touch k² of its cells.
A write therefore only notes the user's former links; queries correct for the difference, and a
background thread folds it in later.
"""

import time
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array, with_fixed_types
from heatlink.graph.adjacency import Snapshot, as_keys
from heatlink.scoring.query import plain_walk
from heatlink.scoring.rowcache import folding
from heatlink.scoring.rowcache.folding import Fold
from heatlink.scoring.rowcache.layout import CHUNK, NO_CACHE, SPAN, Cached, Costs

BOUND_BYTES, EXACT_BYTES = 1 + 1 / SPAN, 8
# Where not every row can be exact, the exact ones get at least this share of the budget.
EXACT_SHARE = 0.2
# Reading and keeping a row cost as much as visiting this share of its cells in links.
BOUND_ROW_COST, EXACT_ROW_COST = 0.1, 0.4
CELLS_PER_STEP = 500_000

_build_row, _fold = with_fixed_types(folding.build_row), with_fixed_types(folding.fold)


def query_cost(size: int) -> int:
    """What using any rows costs, in links. Of a large catalogue, most chunks are ruled out."""
    return size // 4 + 3 * min(size, 128 * CHUNK)


class RowPlan(NamedTuple):
    items: Array
    """By slot, with room for new items."""
    scales: Array
    costs: Costs
    rows: int
    """How many of the leading items are worth a row."""
    all_exact: bool
    links: int

    @classmethod
    def of(cls, graph: Snapshot, all_exact: bool) -> RowPlan:
        size = len(graph.items.spans)
        # An odd number of chunks, so that the rows' starts spread over the processor's caches.
        width = ((size + size // 16) // CHUNK + 1 | 1) * CHUNK
        degrees = np.pad(graph.items.degrees, (0, width - size))
        items = as_keys(np.argsort(~degrees, kind="stable"))
        row_cost = (EXACT_ROW_COST if all_exact else BOUND_ROW_COST) * size
        walks = folding.walk_costs(graph.users, graph.items)[items[:size]]
        uses = degrees[items[:size]]  # an item is a source once for each of its links
        served = np.minimum(np.cumsum(uses, dtype=np.int64), len(graph.users.spans))
        gains = np.cumsum((walks - row_cost) * uses) - query_cost(size) * served
        rows = int(np.argmax(np.append(0, gains)))
        costs = Costs(walks[:rows].copy(), 2 * graph.links, query_cost(size))
        return cls(items, folding.scales_for(degrees[items]), costs, rows, all_exact, graph.links)

    @property
    def wanted_bytes(self) -> int:
        return int(self.rows * len(self.items) * (BOUND_BYTES + EXACT_BYTES)) + 1

    def rows_within(self, budget: int) -> tuple[int, int]:
        """How many exact rows, and how many rows in all."""
        cells = budget / len(self.items)
        if self.all_exact:
            rows = min(int(cells / (BOUND_BYTES + EXACT_BYTES)), self.rows)
            return rows, rows
        rows = min(int(cells * (1 - EXACT_SHARE) / BOUND_BYTES), self.rows)
        return min(int((cells - rows * BOUND_BYTES) / EXACT_BYTES), rows), rows


class RowCache:
    """One thread at a time may fold or build; `note` belongs to the graph's writer."""

    def __init__(self, basis: Snapshot, plan: RowPlan, budget: int) -> None:
        """Rows within `budget` bytes, which come into use as they are built."""
        self.width, self.budget = len(plan.items), budget
        self.planned_links = plan.links
        self.revision = basis.revision
        """The rows can be corrected to this revision or any later one."""
        self.stale: dict[int, Array] = {}
        """Users who have changed, with their slots as the rows reflect them."""
        self.stale_links = 0
        self.fold: Fold | None = None
        self._rows = Cached.blank(plan.items, plan.scales, plan.costs, *plan.rows_within(budget))
        self._slack = np.zeros(len(self._rows.levels))
        self._usable = self._rows._replace(exact=self._rows.exact[:0])
        self._view: tuple[int, Cached] | None = None

    @property
    def nbytes(self) -> int:
        return sum(
            part.nbytes for part in (self._rows.exact, self._rows.cells[1:], self._rows.peaks[1:])
        )

    @property
    def is_built(self) -> bool:
        return bool(self._rows.levels.all())

    def unbuilt(self) -> Array:
        return np.flatnonzero(self._rows.levels == 0)

    def build(self, graph: Snapshot, slots: Iterable[int], seconds: float) -> None:
        """Build rows for a while, from a graph whose every change has been folded in.

        Several threads may share the slots, if `publish` waits for them all.
        """
        deadline, rows, query = time.monotonic() + seconds, self._rows, plain_walk(graph)
        for slot in slots:
            rows.levels[slot] = _build_row(query, rows, self._slack, int(slot))
            if time.monotonic() > deadline:
                return

    def publish(self) -> None:
        """Put into use the exact rows that have been built. A query must see them all at once."""
        exact = self._rows.exact
        built = int(np.argmin(np.append(self._rows.levels[: len(exact)] > 0, False)))
        self._usable, self._view = self._rows._replace(exact=exact[:built]), None

    def note(self, graph: Snapshot, users: list[int]) -> None:
        """Remember the links that `users` have in `graph`, before they change."""
        for user in users:
            if user not in self.stale:
                self.stale[user] = slots = self._slots_of(graph, user)
                self.stale_links += len(slots)

    def view(self, graph: Snapshot) -> Cached:
        """The rows with their corrections to `graph`, valid until the next fold."""
        view = self._view
        if view is not None and view[0] == graph.revision:
            return view[1]
        if graph.revision < self.revision or not len(self._slack):
            return NO_CACHE
        folds = [
            Fold(slots, self._slots_of(graph, user)) for user, slots in self.stale.copy().items()
        ]
        cached = _with_corrections(self._usable, [*folds, self.fold] if self.fold else folds)
        self._view = graph.revision, cached
        return cached

    def begin_fold(self, graph: Snapshot) -> None:
        """Take up the user who changed first. Call with queries and writes both kept out."""
        user = next(iter(self.stale))
        self.fold = fold = Fold(self.stale.pop(user), self._slots_of(graph, user))
        self.stale_links -= len(fold.before)
        self.revision, self._view = graph.revision, None
        folding.rescale(graph.items, self._rows, fold.after)

    def fold_some(self, graph: Snapshot) -> None:
        """Call with queries kept out."""
        assert self.fold is not None
        slot = _fold(graph.items, self._rows, self._slack, self.fold, CELLS_PER_STEP)
        self.fold, self._view = None if slot < 0 else self.fold._replace(next_slot=slot), None

    def _slots_of(self, graph: Snapshot, user: int) -> Array:
        return self._rows.slots.take(graph.users.of(user))


def _with_corrections(cached: Cached, folds: list[Fold]) -> Cached:
    if not folds:
        return cached
    members = [slots for fold in folds for slots in (fold.before, fold.after)]
    return cached._replace(
        correction_starts=np.cumsum([0, *map(len, members)]),
        correction_slots=np.concatenate(members),
        first_unfolded=np.array([fold.next_slot for fold in folds]),
    )
