"""The walks that visit only each source's latest users, and so need no cached rows."""

import numpy as np

from heatlink.arrays import Array, kernel
from heatlink.scoring import ordered, overlap
from heatlink.scoring.formula import ORDERED
from heatlink.scoring.query import Query
from heatlink.scoring.walk import EVERY_ITEM, OVER_BUDGET, cool, degree_sum, row_of

LINKS_PER_PLACE = 6  # that a plain walk visits while the ordered one covers a place of its window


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
    return OVER_BUDGET if cost(query) > budget else _walk(query, query.visits[:0], np.empty((0, 0)))


@kernel
def parts_of(query: Query, listed: Array) -> Array:
    """The heat that each listed item gets from each source."""
    parts = np.zeros((len(listed), len(query.sources.items)))
    if len(listed):
        _walk(query, listed, parts)
    return parts


@kernel
def _walk(query: Query, listed: Array, parts: Array) -> int:
    """With any `listed` items, each source's heat goes to `parts`, and is not left behind."""
    sources, scratch, size = query.sources, query.scratch, len(query.items.spans)
    # Where the walk will touch much of the catalogue, listing what it reached does not pay.
    is_dense = not len(listed) and cost(query) > size
    reached, count = scratch.reached_items[: 0 if is_dense else size + 1], np.uint64(0)
    table = ordered.nearness_table(query.formula)
    for position, source in enumerate(sources.items):
        scratch.marks[source] = sources.weights[position]
    for position, visits in enumerate(query.visits):
        if visits and query.formula.kind == ORDERED:
            count = ordered.spread(query, position, table, reached, count)
        elif visits:
            count = overlap.spread(query, position, reached, count)
        if len(listed):
            for row, item in enumerate(listed):
                parts[row, position] = scratch.heat[item]
            cool(scratch, size, int(np.int64(count)))
            count = np.uint64(0)
    for source in sources.items:
        scratch.marks[source] = 0
    return EVERY_ITEM if is_dense else int(np.int64(count))
