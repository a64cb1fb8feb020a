"""The walks that visit only each source's latest users, and so need no cached rows."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from heatlink.arrays import Array, inner, uncounted
from heatlink.scoring import ordered, overlap
from heatlink.scoring.formula import ORDERED, Formula
from heatlink.scoring.query import Query
from heatlink.scoring.walk import EVERY_ITEM, OVER_BUDGET, cool, row_of
from heatlink.scoring.windows import Windows

LINKS_PER_PLACE = 6  # that a plain walk visits while the ordered one covers a place of its window


class Parts(NamedTuple):
    """For some items: the heat of each, and the sources that gave it most, in no order."""

    listed: Array
    totals: Array
    heats: Array
    sources: Array


@register_jitable
def visit_cost(formula: Formula, degree: float) -> float:
    """Of one visit to a user, in links that a plain walk visits in the same time."""
    return formula.window * LINKS_PER_PLACE if formula.kind == ORDERED else 2.0 * degree


@inner
def cost(query: Query) -> float:
    total = 0.0
    for position, source in enumerate(query.sources.items):
        users = row_of(query.items, source)
        for user in users[len(users) - query.visits[position] :]:
            total += visit_cost(query.formula, query.users.spans[user, 1])
    return total


@inner
def conduct(query: Query, kept: Windows | None, budget: int) -> int:
    """As `walk.conduct`. With None, Numba compiles no walk, and this is never called."""
    if kept is None:
        return OVER_BUDGET
    work = cost(query)
    if work > budget:
        return OVER_BUDGET
    nothing = Parts(query.visits[:0], np.empty(0), np.empty((0, 0)), np.empty((0, 0), np.uint32))
    # Where the walk will touch much of the catalogue, listing what it reached does not pay.
    return _walk(query, kept, nothing, work > len(query.items.spans))


@inner
def largest_parts(query: Query, kept: Windows, listed: Array, count: int) -> Parts:
    shape = len(listed), count
    parts = Parts(listed, np.zeros(len(listed)), np.zeros(shape), np.zeros(shape, np.uint32))
    if len(listed):
        _walk(query, kept, parts, np.bool_(False))
    return parts


@uncounted
def _note(parts: Parts, source: Any, heat: Array) -> None:
    for row, item in enumerate(parts.listed):
        parts.totals[row], least = parts.totals[row] + heat[item], 0
        for place in range(parts.heats.shape[1]):
            least = place if parts.heats[row, place] < parts.heats[row, least] else least
        if heat[item] > parts.heats[row, least]:
            parts.heats[row, least], parts.sources[row, least] = heat[item], source


@inner
def _walk(query: Query, kept: Windows, parts: Parts, is_dense: Any) -> int:
    """If `parts` lists any items, each source's heat goes there, and is not left behind."""
    sources, scratch, size = query.sources, query.scratch, len(query.items.spans)
    reached, count = scratch.reached_items[: 0 if is_dense else size + 1], np.uint64(0)
    table = ordered.nearness_table(query.formula)
    for position, source in enumerate(sources.items):
        scratch.marks[source] = sources.weights[position]
    for position, visits in enumerate(query.visits):
        if visits and query.formula.kind == ORDERED:
            count = ordered.spread(query, kept, position, table, reached, count)
        elif visits:
            count = overlap.spread(query, position, reached, count)
        if len(parts.listed):
            _note(parts, sources.items[position], scratch.heat)
            cool(scratch, size, int(np.int64(count)))
            count = np.uint64(0)
    for source in sources.items:
        scratch.marks[source] = 0
    return EVERY_ITEM if is_dense else int(np.int64(count))
