"""The walk, items → users → items, which leaves each item's heat in the scratch space.

A list must not depend on the order in which a row happens to hold its links. In plain conduction
each 1/k is rounded to a multiple of 2⁻³³, so that sums of them are exact in any order, and
`selection` settles the last digits where sources have weights. Other formulas add in order of node.
"""

import heapq
from typing import Any

import numpy as np
from numba.extending import register_jitable

from heatlink.arrays import Array, inlined, inner, uncounted
from heatlink.graph.rows import Rows
from heatlink.scoring.formula import BY_RECENT, DIFFUSION, ORDERED, OVERLAP, OWN, Formula
from heatlink.scoring.intrinsics import prefetch
from heatlink.scoring.query import Query, Scratch, Sources

GRID = 2.0**33
# What a walk returns in place of the number of items that `Scratch.reached_items` lists.
EVERY_ITEM, OVER_BUDGET = -1, -2


@register_jitable
def is_plain(formula: Formula) -> bool:
    """Whether each user passes on 1/k of their warmth, once. The heat is then a weighted sum of
    the sources' rows of C = Aᵀ·diag(1/k)·A."""
    is_one_pass = formula.kind == DIFFUSION and formula.second_order == 0
    return is_one_pass and formula.user_exponent == 1 and formula.sharpness == 1


@register_jitable
def is_bounded(formula: Formula) -> bool:
    return formula.kind in (ORDERED, OVERLAP)


@inlined
def row_of(rows: Rows, node: Any) -> Array:
    start = rows.spans[node, 0]
    return rows.cells[start : start + rows.spans[node, 1]]


@inlined
def seconds_of(rows: Rows, node: Any) -> Array:
    start = rows.spans[node, 0]
    return rows.seconds[start : start + rows.spans[node, 1]]


@inlined
def conductance(degree: Any) -> Any:
    return np.rint(GRID / degree) / GRID


@inner
def gather(values: Array, nodes: Array) -> Array:
    gathered = np.empty(len(nodes), values.dtype)
    for position, node in enumerate(nodes):
        gathered[position] = values[node]
    return gathered


@uncounted
def _add_at(totals: Array, cells: Array, start: Any, stop: Any, amount: float) -> None:
    """A row's cells are distinct, so four can be loaded before any is stored."""
    one, four = np.uint64(1), np.uint64(4)
    while start + four <= stop:
        w = cells[start]
        x = cells[start + one]
        y = cells[start + one + one]
        z = cells[start + four - one]
        p, q, r, t = totals[w], totals[x], totals[y], totals[z]
        totals[w], totals[x], totals[y], totals[z] = p + amount, q + amount, r + amount, t + amount
        start += four
    for cell in range(start, stop):
        totals[cells[cell]] += amount


@inner
def _spread(rows: Rows, nodes: Array, amounts: Array, totals: Array, reached: Array) -> int:
    """Add each node's amount to its neighbours' totals: half a walk.

    Lists those neighbours in `reached` and returns their number; with no room there, EVERY_ITEM.
    """
    spans, cells = rows.spans, rows.cells
    count = np.uint64(0)
    for position in range(len(nodes)):
        ahead = np.int64(spans[nodes[min(position + 6, len(nodes) - 1)], 0])
        for line in range(0, 64, 16):
            prefetch(cells, ahead + line)
        amount = amounts[position]
        start = np.uint64(spans[nodes[position], 0])
        stop = start + spans[nodes[position], 1]
        if not len(reached):
            _add_at(totals, cells, start, stop, amount)
        elif amount > 0:
            for cell in range(start, stop):
                neighbour = cells[cell]
                reached[count] = neighbour
                count += np.uint64(totals[neighbour] == 0)
                totals[neighbour] += amount
    return int(np.int64(count)) if len(reached) else EVERY_ITEM


@inner
def order_of(nodes: Array) -> Array:
    """`np.argsort`, which in Numba takes many times longer to compile."""
    heap = [np.int64(node) << 32 | position for position, node in enumerate(nodes)]
    heapq.heapify(heap)
    order = np.empty(len(nodes), np.uint32)
    for place in range(len(nodes)):
        order[place] = heapq.heappop(heap) & 0xFFFFFFFF
    return order


@inner
def nonzero(totals: Array, size: int, reached: Array, count: int) -> Array:
    """The nodes that `_spread` reached, ascending."""
    if 0 <= count < size // 64:
        return gather(reached, order_of(reached[:count]))
    count = 0
    for node in range(size):
        reached[count] = node
        count += totals[node] != 0
    return reached[:count]


@inner
def degree_sum(rows: Rows, nodes: Array) -> int:
    total = 0
    for node in nodes:
        total += rows.spans[node, 1]
    return total


@uncounted
def raise_to(numbers: Array, exponent: float, known: Array) -> None:
    """Raise positive whole numbers to a power. `pow` is dear, so `known` keeps the results by
    number, and in its first place their exponent."""
    if exponent != known[0]:
        known[:], known[0] = 0, exponent
    for position, value in enumerate(numbers):
        number = int(value)
        if number < len(known) and known[number] == 0:
            known[number] = value**exponent
        numbers[position] = known[number] if number < len(known) else value**exponent


@inner
def degree_powers(rows: Rows, nodes: Array, exponent: float, known: Array) -> Array:
    powers = np.ones(len(nodes))
    if exponent != 0:
        for position, node in enumerate(nodes):
            powers[position] = max(rows.spans[node, 1], 1)
        raise_to(powers, exponent, known)
    return powers


@inner
def _one_pass(query: Query, sources: Sources, is_dense: bool, budget: int) -> int:
    """Items → users → items. Returns what `_spread` does."""
    users, items, formula, scratch = query.users, query.items, query.formula, query.scratch
    budget -= 2 * degree_sum(items, sources.items)
    if budget < 0:
        return OVER_BUDGET
    warmth = scratch.warmth
    count = _spread(items, sources.items, sources.weights, warmth, scratch.warm_users)
    if is_plain(formula):
        warm, passed_on = scratch.warm_users[:count], np.empty(count)
        for position, user in enumerate(warm):
            passed_on[position] = warmth[user] * conductance(users.spans[user, 1])
    else:
        warm = nonzero(warmth, len(users.spans), scratch.warm_users, count)
        passed_on = degree_powers(users, warm, -formula.user_exponent, scratch.powers[1])
        for position, user in enumerate(warm):
            passed_on[position] *= warmth[user]
            if formula.sharpness != 1:
                passed_on[position] **= formula.sharpness
    for user in warm:
        warmth[user] = 0
    work = degree_sum(users, warm)
    if work > budget:
        return OVER_BUDGET
    # Where the walk will touch much of the catalogue, listing what it reached does not pay.
    listed = 0 if is_dense or work > len(items.spans) // 4 else len(scratch.reached_items)
    return _spread(users, warm, passed_on, scratch.heat, scratch.reached_items[:listed])


@inner
def conduct(query: Query, sources: Sources, budget: int) -> int:
    """Spread heat from `sources`, visiting at most `budget` links. Returns what `_spread` does."""
    formula, heat, size = query.formula, query.scratch.heat, len(query.items.spans)
    if formula.kind == OWN:
        for position, item in enumerate(sources.items):
            heat[item], query.scratch.reached_items[position] = sources.weights[position], item
        return len(sources.items)
    if formula.kind != DIFFUSION:
        return _popularity(query, budget)
    if not is_plain(formula):
        order = order_of(sources.items)
        sources = Sources(gather(sources.items, order), gather(sources.weights, order))
    reached = _one_pass(query, sources, False, budget)
    if formula.second_order == 0 or reached == OVER_BUDGET:
        return reached
    hot = nonzero(heat, size, query.scratch.reached_items, reached).copy()
    first_pass = gather(heat, hot)
    exponent = -formula.item_exponent - formula.source_exponent
    weights = degree_powers(query.items, hot, exponent, query.scratch.powers[2])
    for position, item in enumerate(hot):
        weights[position] *= first_pass[position]
        heat[item] = 0
    reached = _one_pass(query, Sources(hot, weights), True, budget)
    if reached != OVER_BUDGET:
        for item in range(size):
            heat[item] *= formula.second_order
        for position, item in enumerate(hot):
            heat[item] += first_pass[position]
    return reached


@inner
def _popularity(query: Query, budget: int) -> int:
    """Heat for the `popular` algorithm. Any sources are the only items to consider."""
    among, spans, recent = query.sources.items, query.items.spans, query.recent
    heat, reached, count = query.scratch.heat, query.scratch.reached_items, len(among) or len(spans)
    if count > budget:
        return OVER_BUDGET
    # Each later term only breaks ties; the last one admits items with no link.
    for position in range(count):
        item = among[position] if len(among) else np.uint32(position)
        degree, reached[position] = spans[item, 1] + 1 / GRID, item
        heat[item] = recent[item] + degree * 2 / GRID if query.formula.kind == BY_RECENT else degree
    return count if len(among) else EVERY_ITEM


@uncounted
def cool(scratch: Scratch, size: int, reached: int) -> None:
    heat = scratch.heat
    if reached == EVERY_ITEM:
        heat[:size] = 0
    for item in scratch.reached_items[: max(reached, 0)]:
        heat[item] = 0
