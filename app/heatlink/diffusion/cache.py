"""Dense rows of C = Aᵀ·diag(1/k)·A for the items that are dearest to walk.

C depends on no request, so one copy serves every λ. A changed user would touch k² of its cells.
A write therefore only notes the user's former links; queries correct for the difference, and a
background thread folds it in later.
"""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array, kernel, uncounted
from heatlink.diffusion.family import Formula
from heatlink.diffusion.kernels import GRID, heat_of
from heatlink.diffusion.layout import NO_CACHE, Cached, scratch_for
from heatlink.graph.adjacency import Snapshot
from heatlink.graph.rows import Rows

EXACT_BYTES, LOOSE_BYTES = 10, 2
# Where not every row can be exact, the exact ones get this share of the budget.
EXACT_SHARE = 0.3
# A loose row's diagonal, its largest cell, starts with room to grow.
LOOSE_DIAGONAL, LOOSE_MAX = 24_000, 65_535
# Adding a row costs about as much as visiting this share of its length in links.
ROW_COST = 0.4
CELLS_PER_STEP = 500_000
# Waiting lets a user's further changes share one fold, whose cost grows with the degree.
DELAY_PER_LINK = 1e-4  # seconds


class Stale(NamedTuple):
    items: Array
    """The user's links as the rows reflect them."""
    due: float


@dataclass(slots=True)
class Fold:
    """One user's change, which the rows before `next_slot` already hold."""

    before: Array
    after: Array
    next_slot: int = 1


class Plan(NamedTuple):
    items: Array
    """Those that are worth a row, best saving first."""
    width: int
    """The length of a row, with room for new items."""

    @classmethod
    def of(cls, graph: Snapshot) -> Plan:
        size = len(graph.items.spans)
        width = (size + size // 16 + 64) // 2 * 2
        excess = _walk_costs(graph.users, graph.items) - ROW_COST * width
        saving = excess * graph.items.degrees  # an item is a source once for each of its links
        useful = np.flatnonzero(saving > 0)
        return cls(useful[np.argsort(-saving[useful], kind="stable")].astype(np.uint32), width)

    @property
    def wanted_bytes(self) -> int:
        return len(self.items) * self.width * EXACT_BYTES

    def rows_within(self, budget: int) -> tuple[int, int]:
        """How many exact rows, and how many loose ones."""
        cells, count = budget // self.width, len(self.items)
        affordable = (cells - LOOSE_BYTES * count) // (EXACT_BYTES - LOOSE_BYTES)
        exact = min(max(affordable, int(EXACT_SHARE * cells) // EXACT_BYTES), count)
        return exact, min((cells - EXACT_BYTES * exact) // LOOSE_BYTES, count - exact)


class RowCache:
    def __init__(self, basis: Snapshot, plan: Plan, budget: int) -> None:
        """Rows within `budget` bytes. They reflect `basis`, and come into use one by one."""
        self.width, self.budget = plan.width, budget
        self.planned_links = basis.links
        self.revision = basis.revision
        """The rows can be corrected to this revision or any later one."""
        self.stale: dict[int, Stale] = {}
        self.stale_links = 0
        self.fold: Fold | None = None
        self._basis: Snapshot | None = basis
        exact_rows, loose_rows = plan.rows_within(budget)
        self._items = plan.items[: exact_rows + loose_rows]
        self._unbuilt = iter(range(1, len(self._items) + 1))
        self._slots = np.zeros(self.width, np.uint32)
        self._exact = np.zeros((exact_rows + 1, self.width))
        self._levels = np.zeros(len(self._items) + 1, np.float32)
        self._coarse = np.zeros((len(self._items) + 1, self.width), np.uint16)
        self._view: tuple[int, Cached] | None = None

    @property
    def nbytes(self) -> int:
        return self._exact[1:].nbytes + self._coarse[1:].nbytes

    @property
    def is_built(self) -> bool:
        return self._basis is None

    def build_some(self, seconds: float) -> None:
        """Several threads may do this at once; each takes the next row that is left."""
        basis, deadline = self._basis, time.monotonic() + seconds
        while basis is not None and (slot := next(self._unbuilt, 0)):
            source = self._items[slot - 1 : slot]
            if slot < len(self._exact):
                heat_of(
                    basis.users,
                    basis.items,
                    source,
                    Formula(),
                    scratch_for(basis),
                    self._exact[slot],
                )
                _coarsen(self._exact[slot], self._coarse[slot])
                self._slots[source] = slot
            else:
                self._levels[slot] = _build_loose(
                    basis.users, basis.items.of(source[0]), self._coarse[slot]
                )
                self._slots[source] = slot if self._levels[slot] else 0
            if time.monotonic() > deadline:
                return
        self._basis = None

    def note(self, graph: Snapshot, users: list[int]) -> None:
        """Remember the links that `users` have in `graph`, before they change."""
        for user in users:
            if user not in self.stale:
                items = graph.users.of(user).copy()
                self.stale[user] = Stale(items, time.monotonic() + DELAY_PER_LINK * len(items))
                self.stale_links += len(items)

    def view(self, graph: Snapshot) -> Cached:
        """The rows with their corrections to `graph`, valid until the next fold."""
        view = self._view
        if view is not None and view[0] == graph.revision:
            return view[1]
        if graph.revision < self.revision or not len(self._items):
            return NO_CACHE
        terms = []
        if self.fold is not None:
            terms += _terms(self.fold.before, self.fold.after, self.fold.next_slot)
        for user, stale in self.stale.copy().items():
            terms += _terms(stale.items, graph.users.of(user), 1)
        cached = Cached(
            self._slots,
            self._exact,
            self._coarse,
            self._levels,
            np.cumsum([0, *(len(term[0]) for term in terms)]),
            np.concatenate([NO_CACHE.term_items, *(term[0] for term in terms)]),
            np.array([term[1] for term in terms], np.float64),
            np.array([term[2] for term in terms], np.int64),
        )
        self._view = graph.revision, cached
        return cached

    def next_due(self, now: float) -> int | None:
        return next((user for user, stale in self.stale.copy().items() if stale.due <= now), None)

    def begin_fold(self, graph: Snapshot, user: int) -> None:
        """Call with queries and writes both kept out."""
        before = self.stale.pop(user).items
        self.stale_links -= len(before)
        self.fold = Fold(before, graph.users.of(user).copy())
        self.revision, self._view = graph.revision, None

    def fold_some(self) -> None:
        """Call with queries kept out."""
        fold = self.fold
        assert fold is not None
        weights = _weight(fold.before), _weight(fold.after)
        rows = self._exact, self._coarse, self._levels, self._slots
        fold.next_slot = _fold(
            *rows, fold.before, fold.after, *weights, fold.next_slot, CELLS_PER_STEP
        )
        if not fold.next_slot:
            self.fold = None
        self._view = None


def _weight(items: Array) -> float:
    return round(GRID / len(items)) / GRID if len(items) else 0.0


def _terms(before: Array, after: Array, first_slot: int) -> list[tuple[Array, float, int]]:
    return [(before, -_weight(before), first_slot), (after, _weight(after), first_slot)]


@kernel
def _walk_costs(users: Rows, items: Rows) -> Array:
    costs = np.zeros(len(items.spans))
    for item in range(len(costs)):
        start = items.spans[item, 0]
        for user in items.cells[start : start + items.spans[item, 1]]:
            costs[item] += users.spans[user, 1] + 8
    return costs


@uncounted
def _round_up(value: float) -> np.uint16:
    return np.uint16((np.float32(value).view(np.uint32) + 0xFFFF) >> 16)


@kernel
def _coarsen(exact: Array, coarse: Array) -> None:
    for item in range(len(exact)):
        coarse[item] = _round_up(exact[item])


@kernel
def _in_levels(weight: float, level: np.float32) -> int:
    """Rounded up user by user, so that a user's share can be taken out again exactly."""
    return int(np.ceil(weight / np.float64(level)))


@kernel
def _build_loose(users: Rows, members: Array, row: Array) -> float:
    """Fill the row of the item that `members` have. Returns its level, or 0 if it overflows."""
    weights = np.empty(len(members))
    for position, user in enumerate(members):
        weights[position] = np.rint(GRID / users.spans[user, 1]) / GRID
    level, diagonal = np.float32(weights.sum() / LOOSE_DIAGONAL), 0
    for position, user in enumerate(members):
        amount, start = _in_levels(weights[position], level), users.spans[user, 0]
        diagonal += amount
        for item in users.cells[start : start + users.spans[user, 1]]:
            row[item] += amount
    return float(level) if diagonal <= LOOSE_MAX else 0.0


@kernel
def _fold(
    exact: Array,
    coarse: Array,
    levels: Array,
    slots: Array,
    before: Array,
    after: Array,
    old_weight: float,
    new_weight: float,
    first_slot: int,
    cells: int,
) -> int:
    """Fold a user's change into about `cells` cells. Returns the slot to go on from, or 0."""
    # Bit 0: the user had the item. Bit 1: the user has it.
    sides, owners = np.zeros(len(slots), np.uint8), np.full(len(coarse), -1, np.int32)
    for item in before:
        sides[item] |= 1
    for item in after:
        sides[item] |= 2
    items = np.flatnonzero(sides).astype(np.uint32)
    changes = np.zeros((4, len(items)))  # to a row's cells, by its own item's bits
    for position, item in enumerate(items):
        owners[slots[item]] = item
        loss, gain = old_weight * (sides[item] & 1), new_weight * (sides[item] >> 1)
        changes[1, position], changes[2, position], changes[3, position] = -loss, gain, gain - loss
    for slot in range(first_slot, len(coarse)):
        owner = owners[slot]
        if owner < 0:
            continue
        if cells <= 0:
            return slot
        cells -= len(items)
        if slot < len(exact):
            _add_to_row(exact[slot], coarse[slot], items, changes[sides[owner]])
            continue
        row, level = coarse[slot], levels[slot]
        taken = _in_levels(old_weight, level) * np.int64(sides[owner] & 1)
        given = _in_levels(new_weight, level) * np.int64(sides[owner] >> 1)
        if row[owner] + given - taken > LOOSE_MAX:
            slots[owner] = 0  # outgrown: the item is walked from now on
        for item in items:
            row[item] += given * np.int64(sides[item] >> 1) - taken * np.int64(sides[item] & 1)
    return 0


@uncounted
def _add_to_row(exact: Array, coarse: Array, items: Array, changes: Array) -> None:
    for position, item in enumerate(items):
        exact[item] += changes[position]
        coarse[item] = _round_up(exact[item])
