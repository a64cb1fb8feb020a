"""The walks that visit only each source's latest users, and so need no cached rows."""

from typing import Any, NamedTuple

import numpy as np

from heatlink.arrays import Array, kernel, uncounted
from heatlink.scoring import ordered, overlap
from heatlink.scoring.formula import ORDERED
from heatlink.scoring.query import Query
from heatlink.scoring.walk import EVERY_ITEM, OVER_BUDGET, cool, degree_sum, row_of

LINKS_PER_PLACE = 6  # that a plain walk visits while the ordered one covers a place of its window


class Parts(NamedTuple):
    """For some items: the heat of each, and the sources that gave it most, in no order."""

    listed: Array
    totals: Array
    heats: Array
    sources: Array


@kernel
def cost(query: Query) -> int:
    """In links visited."""
    total = 0
    for position, source in enumerate(query.sources.items):
        users, visits = row_of(query.items, source), query.visits[position]
        if query.formula.kind == ORDERED:
            total += visits * query.formula.window * LINKS_PER_PLACE
        else:
            total += 2 * degree_sum(query.users, users[len(users) - visits :])
    return total


@kernel
def conduct(query: Query, budget: int) -> int:
    """As `walk.conduct`."""
    if cost(query) > budget:
        return OVER_BUDGET
    return _walk(
        query, Parts(query.visits[:0], np.empty(0), np.empty((0, 0)), np.empty((0, 0), np.uint32))
    )


@kernel
def largest_parts(query: Query, listed: Array, count: int) -> Parts:
    shape = len(listed), count
    parts = Parts(listed, np.zeros(len(listed)), np.zeros(shape), np.zeros(shape, np.uint32))
    if len(listed):
        _walk(query, parts)
    return parts


@uncounted
def _note(parts: Parts, source: Any, heat: Array) -> None:
    for row, item in enumerate(parts.listed):
        parts.totals[row], least = parts.totals[row] + heat[item], 0
        for place in range(parts.heats.shape[1]):
            least = place if parts.heats[row, place] < parts.heats[row, least] else least
        if heat[item] > parts.heats[row, least]:
            parts.heats[row, least], parts.sources[row, least] = heat[item], source


@kernel
def _walk(query: Query, parts: Parts) -> int:
    """If `parts` lists any items, each source's heat goes there, and is not left behind."""
    sources, scratch, size = query.sources, query.scratch, len(query.items.spans)
    # Where the walk will touch much of the catalogue, listing what it reached does not pay.
    is_dense = not len(parts.listed) and cost(query) > size
    reached, count = scratch.reached_items[: 0 if is_dense else size + 1], np.uint64(0)
    table = ordered.nearness_table(query.formula)
    for position, source in enumerate(sources.items):
        scratch.marks[source] = sources.weights[position]
    for position, visits in enumerate(query.visits):
        if visits and query.formula.kind == ORDERED:
            count = ordered.spread(query, position, table, reached, count)
        elif visits:
            count = overlap.spread(query, position, reached, count)
        if len(parts.listed):
            _note(parts, sources.items[position], scratch.heat)
            cool(scratch, size, int(np.int64(count)))
            count = np.uint64(0)
    for source in sources.items:
        scratch.marks[source] = 0
    return EVERY_ITEM if is_dense else int(np.int64(count))
