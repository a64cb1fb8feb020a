"""Which source items gave a listed item its heat.

Where the formula has a second order, the shares are those of its first pass.
"""

from typing import Any

import numpy as np

from heatlink.arrays import Array, inner, kernel, with_fixed_types
from heatlink.scoring import bounded, rowcache
from heatlink.scoring.intrinsics import borrowed
from heatlink.scoring.pairs import GROUP, walk_pairs
from heatlink.scoring.query import UNLIMITED, Query
from heatlink.scoring.top import OverBudget, Queries, Task, View, query_at
from heatlink.scoring.walk import degree_sum, is_bounded, row_of

REASONS = 3


def reasons(
    view: View, queries: Queries, task: Task, row: int, listed: Array, budget: int = UNLIMITED
) -> tuple[Array, Array]:
    """For each item listed for one query: its strongest sources, and their shares or else 0."""
    with view.windows.lending(view.graph, task.formulas.first) as kept:
        inputs = view.inputs(windows=kept)
        because, shares, is_finished = _explain(inputs, queries, task, row, listed, budget)
    if not is_finished:
        raise OverBudget
    return because, shares


@with_fixed_types
@kernel
def _explain(
    held: Any, queries: Queries, task: Task, row: int, listed: Array, budget: int
) -> tuple[Array, Array, bool]:
    inputs, queries, task = borrowed((held[0], queries, task))
    query = query_at(inputs, queries, row, task)
    because, shares = np.zeros((len(listed), REASONS), np.int64), np.zeros((len(listed), REASONS))
    if not is_bounded(query.formula):
        return because, shares, _by_pairs(query, inputs.cache, listed, (because, shares), budget)
    if bounded.cost(query) + 8 * len(listed) * len(query.visits) > budget:
        return because, shares, False
    parts = bounded.largest_parts(query, inputs.windows, listed, REASONS)
    for row, total in enumerate(parts.totals):
        _strongest(parts.heats[row], total, parts.sources[row], because[row], shares[row])
    return because, shares, True


@inner
def _by_pairs(
    query: Query, cache: rowcache.Reader, listed: Array, found: tuple[Array, Array], budget: int
) -> bool:
    """Fill the reasons and their shares, unless the budget is too small."""
    sources, warmth, (because, shares) = query.sources, query.scratch.warmth, found
    is_source_known = rowcache.knows_pairs_of(cache, query, sources.items)
    if _cost(query, is_source_known, listed, rowcache.pairs_cost(cache)) > budget:
        return False
    warming = len(sources.items) if query.formula.sharpness != 1 else 0
    for position in range(warming):
        for user in row_of(query.items, sources.items[position]):
            warmth[user] += sources.weights[position]
    for first in range(0, len(listed), GROUP):
        group = listed[first : first + GROUP]
        is_known, parts = rowcache.read_pairs(cache, query, group)
        if not is_known.all() and not is_source_known.all():
            walk_pairs(query, group, is_known, is_source_known, parts)
        for row, heats in enumerate(parts, first):
            for position, weight in enumerate(sources.weights):
                heats[position] *= weight
            _strongest(heats, heats.sum(), sources.items, because[row], shares[row])
    for source in sources.items[:warming]:
        for user in row_of(query.items, source):
            warmth[user] = 0
    return True


@inner
def _cost(query: Query, is_source_known: Array, listed: Array, each_group: int) -> int:
    """Roughly, in links that a walk would visit in the same time."""
    sources = query.sources.items
    for position, source in enumerate(sources):
        each_group += 0 if is_source_known[position] else 4 * int(query.items.spans[source, 1])
    tagging = 0 if is_source_known.all() else 2 * degree_sum(query.items, listed)
    return int(-(-len(listed) // GROUP) * each_group + tagging + 8 * len(listed) * len(sources))


@inner
def _strongest(parts: Array, total: float, sources: Array, because: Array, shares: Array) -> None:
    for position, part in enumerate(parts):
        if part > 0 and part >= (shares[-1] - 1e-6) * total:
            # Rounded, so that the order of the sums cannot reorder equal parts.
            share = max(np.rint(part / total * 1e6), 1.0) / 1e6
            item = np.int64(sources[position])
            for place in range(REASONS):
                if (share, -item) > (shares[place], -because[place]):
                    share, shares[place] = shares[place], share
                    item, because[place] = because[place], item
