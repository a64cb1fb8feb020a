"""From weighted sources to the exact top of each list: `reference.py`, tuned.

One call serves any number of queries, each under any number of formulas that share a walk. A
request is one of each, an export many queries, and a tuning many formulas.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from threading import get_ident
from typing import Any, NamedTuple

import numpy as np
from numba.typed import List

from heatlink.arrays import Array, inner, kernel, with_fixed_types
from heatlink.graph.adjacency import Snapshot
from heatlink.graph.rows import Rows
from heatlink.scoring import bounded, recency, rowcache, selection, walk
from heatlink.scoring.formula import DIFFUSION, Formula
from heatlink.scoring.intrinsics import borrowed
from heatlink.scoring.query import UNLIMITED, Eligible, Query, Scratch, Sources, scratch_for
from heatlink.scoring.selection import Scaling
from heatlink.scoring.walk import EVERY_ITEM, OVER_BUDGET
from heatlink.scoring.windows import NO_WINDOWS, Windows, WindowStore

NO_ITEM = -1
NO_VALUES, NOBODY = np.zeros(0), np.full(1, -1)


class OverBudget(Exception):
    """The query needs more work than its caller allowed."""


@dataclass(slots=True)
class View:
    """One version of everything that scores depend on."""

    graph: Snapshot
    recent: Array
    cached: rowcache.Cached = rowcache.NO_CACHE
    windows: WindowStore = field(default_factory=WindowStore)
    _inputs: dict[tuple[int, int, Any], Any] = field(default_factory=dict, init=False)

    def inputs(self, formulas: int = 1, windows: Windows | None = NO_WINDOWS) -> Any:
        """This thread's `Inputs`, in a list of Numba's, which passes its arrays as one pointer.
        With None for `windows`, they have no cached rows either."""
        key = get_ident(), formulas, windows and windows.stamp
        if (held := self._inputs.get(key)) is None:
            graph, scratch = self.graph, scratch_for(self.graph, formulas)
            inputs = Inputs(graph.users, graph.items, self.recent, scratch, None, None)
            if windows:
                reader, kept = rowcache.reader_for(self.cached), windows._replace(arena=graph.arena)
                inputs = inputs._replace(cache=reader, windows=kept)
            held = self._inputs[key] = _HOLD[windows is None](inputs)
            for other in [*self._inputs] if windows else ():
                if other[2] is not None and self.windows.has_dropped(other[2]):
                    self._inputs.pop(other, None)  # or its table would stay in memory
        return held


class Queries(NamedTuple):
    """A row for each list to make."""

    sources: Rows
    left_out: Rows
    weights: Array = NO_VALUES
    """One for each of `sources.cells`; with none, all are 1."""
    users: Array = NOBODY
    """Whose list each is, by key, or -1."""

    def only(self, row: int) -> Queries:
        one = slice(row, row + 1)
        sources, left_out = (rows._replace(spans=rows.spans[one]) for rows in self[:2])
        return Queries(sources, left_out, self.weights, self.users[one])


class Formulas(NamedTuple):
    """Formulas that share a walk, and so differ at most in how they turn heat into a score."""

    first: Formula
    item_exponents: Array
    trends: Array


@lru_cache(maxsize=4096)
def sharing_a_walk(*formulas: Formula) -> Formulas:
    exponents = np.array([formula.item_exponent for formula in formulas])
    return Formulas(formulas[0], exponents, np.array([formula.trend for formula in formulas]))


class Task(NamedTuple):
    """What all the queries of one call have in common."""

    formulas: Formulas
    eligible: Eligible
    count: int  # type: ignore[assignment]


class Lists(NamedTuple):
    items: Array
    """Queries × formulas × places, padded with NO_ITEM."""
    scores: Array
    """Positive where an item was found by its heat, and otherwise 0."""
    any_short: bool
    heated: Any = None
    """Where the heat was asked for: the items that have some."""
    over_budget: Sequence[int] = ()
    """The queries that got no items because they would take too long."""
    origins: Any = None
    """Shaped like `items`, if some item with no score is not merely popular."""


class Inputs(NamedTuple):
    """A view, with this thread's working space."""

    users: Rows
    items: Rows
    recent: Array
    scratch: Scratch
    cache: rowcache.Reader | None
    windows: Windows | None


@kernel
def _hold(inputs: Inputs) -> Any:
    return List([inputs])


def top(
    view: View, queries: Queries, task: Task, budget: int = UNLIMITED, heat: Array = NO_VALUES
) -> Lists:
    """The best items with a positive score, ties by key.

    Each query may visit `budget` links, and if none can do with that, this raises OverBudget. For a
    single query, a `heat` of zeros by item is filled with its heat.
    """
    formula = task.formulas.first
    is_bare = view.cached is rowcache.NO_CACHE and not walk.is_bounded(formula)
    with view.windows.lending(view.graph, formula) as kept:
        inputs = view.inputs(len(task.formulas.trends), None if is_bare else kept)
        lists = Lists(*_TOP_EACH[is_bare](inputs, queries, task, budget, heat))
    if lists.over_budget and len(lists.over_budget) == len(lists.items):
        raise OverBudget
    return lists


@inner
def query_at(inputs: Inputs, queries: Queries, row: int, task: Task) -> Query:
    formula, powers = task.formulas.first, inputs.scratch.powers
    items, seconds = walk.row_of(queries.sources, row), walk.seconds_of(queries.sources, row)
    exponent, visits, skipped = formula.source_exponent, items[:0], 0
    if walk.is_bounded(formula):  # which applies the exponent itself, to the visits
        exponent, visits = 0.0, recency.visits(inputs.items, items, seconds, formula)
        skipped = len(items) - len(visits)
        items, seconds = items[skipped:], seconds[skipped:]
    weights = walk.degree_powers(inputs.items, items, -exponent, powers[0])
    start = np.int64(queries.sources.spans[row, 0]) + skipped
    is_weighted = exponent != 0 or formula.recency != 0
    for position in range(len(items) if len(queries.weights) else 0):
        weights[position] *= queries.weights[start + position]
        is_weighted |= queries.weights[start + position] != 1
    if formula.recency != 0:
        recency.weigh(weights, seconds, formula.recency, powers[3])
    excluded = walk.row_of(queries.left_out, row)
    if len(task.eligible.excluded):
        excluded = np.concatenate((excluded, task.eligible.excluded))
    mask, stamp, _, boosts, patched = task.eligible
    eligible = Eligible(mask, stamp, excluded, boosts, patched)
    users, recent, sources = inputs.users, inputs.recent, Sources(items, weights)
    return Query(
        users, inputs.items, recent, sources, is_weighted, formula, eligible, inputs.scratch, visits
    )


@kernel
def _top_each(held: Any, queries: Queries, task: Task, budget: int, heat: Array) -> Any:
    """The fields of `Lists`."""
    inputs, queries, task = borrowed((held[0], queries, task))
    size, scratch, formulas = len(inputs.items.spans), inputs.scratch, task.formulas
    shape = len(queries.sources.spans), len(formulas.trends), min(task.count, size)
    items, scores = np.full(shape, NO_ITEM, np.int32), np.zeros(shape)
    any_short, heated, needs_all_heat = False, None, shape[1] > 1 or len(heat) > 0
    over_budget = [0] * 0
    for row in range(shape[0] if shape[2] else 0):
        query = query_at(inputs, queries, row, task)
        scored_sources = len(query.sources.items) if query.formula.kind == DIFFUSION else 0
        left = budget - shape[2] * (scored_sources + 100)  # for scoring the list's items
        best = [(0.0, 0)] * shape[2]
        if walk.is_bounded(query.formula):
            reached = bounded.conduct(query, inputs.windows, left)
        elif needs_all_heat:
            reached = rowcache.conduct(inputs.cache, query, left)
        else:
            reached = rowcache.top(inputs.cache, query, best, left)
            if reached == rowcache.FOUND:
                any_short |= selection.drain(best, items[row, 0], scores[row, 0])
                continue
            if reached == rowcache.CHEAPER_WALKED:
                reached = walk.conduct(query, query.sources, left)
        if reached == OVER_BUDGET:
            over_budget.append(row)
            continue
        if len(heat):
            heated = _copy_heat(scratch, size, reached, heat)
        for place in range(shape[1]):
            best = [(0.0, 0)] * shape[2] if place else best
            scaling = Scaling(formulas.item_exponents[place], formulas.trends[place])
            selection.select(query, reached, scaling, place, best)
            any_short |= selection.drain(best, items[row, place], scores[row, place])
        walk.cool(scratch, size, reached)
    return items, scores, any_short, heated, over_budget


@inner
def _copy_heat(scratch: Scratch, size: int, reached: int, heat: Array) -> Array:
    heated = scratch.reached_items[: max(reached, 0)]
    if reached == EVERY_ITEM:
        heated = walk.nonzero(scratch.heat, size, scratch.reached_items, reached)
    for item in heated:
        heat[item] = scratch.heat[item]
    return heated.copy()


# Each is compiled in full, and bare: with neither cached rows nor bounded walks. That takes a third
# of the time, and serves a new installation's first lists.
_HOLD = {is_bare: with_fixed_types(_hold) for is_bare in (False, True)}
_TOP_EACH = {is_bare: with_fixed_types(_top_each) for is_bare in (False, True)}
