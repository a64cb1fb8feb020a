"""What the exact rows tell: the heat between two items, or from some sources to every item."""

import numpy as np

from heatlink.arrays import Array, inlined, inner
from heatlink.scoring import walk
from heatlink.scoring.query import Query, Sources
from heatlink.scoring.rowcache.layout import Cached, Reader


@inner
def split(cached: Cached, sources: Sources) -> tuple[Sources, Sources, Sources]:
    """The sources with exact rows, and those with only bounds, both as slots; then the rest."""
    (items, given), slots, levels = sources, cached.slots, cached.levels
    count, exact_rows = len(items), len(cached.exact)
    nodes, weights = np.empty((3, count), np.uint32), np.empty((3, count))
    exact = loose = walked = np.int64(0)
    for position, item in enumerate(items):
        slot = slots[item] if item < len(slots) else np.uint32(len(levels))
        has_row, weight = slot < len(levels) and levels[slot] != 0, given[position]
        # Written to all three and kept in one, which spares a branch that cannot be predicted.
        nodes[0, exact], nodes[1, loose], nodes[2, walked] = slot, slot, item
        weights[0, exact], weights[1, loose], weights[2, walked] = weight, weight, weight
        is_exact = has_row & (slot < exact_rows)
        exact, loose = exact + is_exact, loose + (has_row ^ is_exact)
        walked += not has_row
    return (
        Sources(nodes[0, :exact], weights[0, :exact]),
        Sources(nodes[1, :loose], weights[1, :loose]),
        Sources(nodes[2, :walked], weights[2, :walked]),
    )


@inlined
def correction_at(cached: Cached, index: int) -> tuple[Array, float, int]:
    """Some slots, what C lacks between any two of them, and the first row that lacks it."""
    starts = cached.correction_starts
    slots = cached.correction_slots[starts[index] : starts[index + 1]]
    amount = walk.conductance(max(len(slots), 1))
    return slots, amount if index % 2 else -amount, cached.first_unfolded[index // 2]


@inner
def conduct(reader: Reader | None, query: Query, budget: int) -> int:
    """`walk.conduct`, which adds up rows in place of walking if they are all exact and current."""
    if reader is None:
        return walk.conduct(query, query.sources, budget)
    cached, heat, size = reader.cached, query.scratch.heat, len(query.items.spans)
    exact, loose, walked = split(cached, query.sources)
    is_usable = walk.is_plain(query.formula) and not len(cached.first_unfolded)
    if not (is_usable and len(exact.items) and not len(loose.items)):
        return walk.conduct(query, query.sources, budget)
    if walk.conduct(query, walked, budget) == walk.OVER_BUDGET:
        return walk.OVER_BUDGET
    total, order = np.zeros(size), cached.items
    for position, slot in enumerate(exact.items):
        row, weight = cached.exact[slot], exact.weights[position]
        for column in range(size):
            total[column] += weight * row[column]
    for column in range(size):
        heat[order[column]] += total[column]
    return walk.EVERY_ITEM


@inner
def knows_pairs_of(reader: Reader, query: Query, items: Array) -> Array:
    """For each item, whether `read_pairs` has all of its pairs."""
    cached, is_known = reader.cached, np.zeros(len(items), np.bool_)
    if walk.is_plain(query.formula) and len(cached.exact):
        for position, item in enumerate(items):
            is_known[position] = cached.slots[item] < len(cached.exact)
    return is_known


@inner
def pairs_cost(reader: Reader) -> int:
    """What a call of `read_pairs` costs beyond its cells, in links visited."""
    return 2 * len(reader.cached.correction_slots)


@inner
def read_pairs(reader: Reader, query: Query, listed: Array) -> tuple[Array, Array]:
    """`knows_pairs_of` the listed items, and C's cells, listed × sources, where a side is known."""
    cached, marks, exact = reader.cached, reader.marks, reader.cached.exact
    parts = np.zeros((len(listed), len(query.sources.items)))
    if not (walk.is_plain(query.formula) and len(exact)):
        return knows_pairs_of(reader, query, listed), parts
    slots, sources = (
        walk.gather(cached.slots, listed),
        walk.gather(cached.slots, query.sources.items),
    )
    for row, slot in enumerate(slots):
        for column, source in enumerate(sources):
            if slot < len(exact):
                parts[row, column] = exact[slot, source]
            elif source < len(exact):  # C is symmetric
                parts[row, column] = exact[source, slot]
    for index in range(len(cached.correction_starts) - 1):
        members, amount, first_unfolded = correction_at(cached, index)
        for slot in members:
            marks[slot] = 1
        for row, slot in enumerate(slots):
            for column, source in enumerate(sources if marks[slot] else sources[:0]):
                read_from = slot if slot < len(exact) else source
                if marks[source] and first_unfolded <= read_from < len(exact):
                    parts[row, column] += amount
        for slot in members:
            marks[slot] = 0
    return knows_pairs_of(reader, query, listed), parts
