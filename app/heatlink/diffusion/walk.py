"""The walk, items → users → items, for the whole family.

Where cached rows apply (b = 1, c = 0, q = 1), each 1/k is rounded to a multiple of 2^-33, so that
float64 sums are exact in any order. Other formulas add in ascending order of node.
"""

import heapq
from typing import Any

import numpy as np

from heatlink.arrays import Array, inlined, kernel, uncounted
from heatlink.diffusion.family import BY_RECENT, Formula, uses_rows
from heatlink.diffusion.intrinsics import prefetch
from heatlink.diffusion.layout import Scratch
from heatlink.graph.rows import Rows

GRID = 2.0**33
UNLIMITED = 1 << 62
# What a walk returns in place of the number of items that `Scratch.reached` lists.
EVERY_ITEM, OVER_BUDGET = -1, -2


@inlined
def row_of(rows: Rows, node: Any) -> Array:
    start = rows.spans[node, 0]
    return rows.cells[start : start + rows.spans[node, 1]]


@inlined
def conductance(degree: Any) -> Any:
    return np.rint(GRID / degree) / GRID


@kernel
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


@kernel
def _spread(rows: Rows, nodes: Array, amounts: Array, totals: Array, reached: Array) -> int:
    """Add each node's amount to its neighbours' totals: half a walk.

    Lists those neighbours in `reached` and returns their number; with no room there, EVERY_ITEM.
    """
    spans, cells = rows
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


@kernel
def _ascending(nodes: Array) -> Array:
    """Sort in place. Numba's own sort takes many times longer to compile."""
    heap = [np.int64(node) for node in nodes]
    heapq.heapify(heap)
    for position in range(len(nodes)):
        nodes[position] = heapq.heappop(heap)
    return nodes


@kernel
def nonzero(totals: Array, size: int, reached: Array, count: int) -> Array:
    """The nodes that `_spread` reached, ascending."""
    if 0 <= count < size // 64:
        return _ascending(reached[:count])
    count = 0
    for node in range(size):
        reached[count] = node
        count += totals[node] != 0
    return reached[:count]


@kernel
def degree_sum(rows: Rows, nodes: Array) -> int:
    total = 0
    for node in nodes:
        total += rows.spans[node, 1]
    return total


@kernel
def _powers(rows: Rows, nodes: Array, exponent: float) -> Array:
    """degree^exponent of each node. Many nodes share a small degree, and `pow` is dear."""
    powers = np.ones(len(nodes))
    if exponent != 0:
        known = np.zeros(min(len(nodes), 1024))
        for position in range(len(nodes)):
            degree = max(np.int64(rows.spans[nodes[position], 1]), np.int64(1))
            if degree >= len(known):
                powers[position] = float(degree) ** exponent
            else:
                if known[degree] == 0:
                    known[degree] = float(degree) ** exponent
                powers[position] = known[degree]
    return powers


@kernel
def _walk(
    users: Rows,
    items: Rows,
    sources: Array,
    amounts: Array,
    f: Formula,
    s: Scratch,
    dense: bool,
    budget: int,
) -> int:
    """One pass, items → users → items, into `s.heat`. Returns what `_spread` does."""
    budget -= 2 * degree_sum(items, sources)
    if budget < 0:
        return OVER_BUDGET
    count = _spread(items, sources, amounts, s.warmth, s.warm)
    if uses_rows(f):
        warm = s.warm[:count]
        warmth = np.empty(count)
        for position, user in enumerate(warm):
            warmth[position] = s.warmth[user] * conductance(users.spans[user, 1])
    else:
        warm = nonzero(s.warmth, len(users.spans), s.warm, count)
        warmth = _powers(users, warm, -f.b)
        for position, user in enumerate(warm):
            warmth[position] *= s.warmth[user]
            if f.q != 1:
                warmth[position] **= f.q
    for user in warm:
        s.warmth[user] = 0
    work = degree_sum(users, warm)
    if work > budget:
        return OVER_BUDGET
    dense = dense or work > len(items.spans) // 4
    return _spread(users, warm, warmth, s.heat, s.reached[:0] if dense else s.reached)


@kernel
def conduct(users: Rows, items: Rows, sources: Array, f: Formula, s: Scratch, budget: int) -> int:
    """Spread heat from distinct sources into `s.heat`, visiting at most `budget` links."""
    if not uses_rows(f):
        sources = _ascending(sources.copy())
    reached = _walk(users, items, sources, _powers(items, sources, -f.c), f, s, False, budget)
    if f.h == 0 or reached == OVER_BUDGET:
        return reached
    size, heat = len(items.spans), s.heat
    hot = nonzero(heat, size, s.reached, reached).copy()
    amounts, first_pass = _powers(items, hot, -f.a - f.c), np.empty(len(hot))
    for position, item in enumerate(hot):
        first_pass[position], heat[item] = heat[item], 0
        amounts[position] *= first_pass[position]
    reached = _walk(users, items, hot, amounts, f, s, True, budget)
    if reached != OVER_BUDGET:
        for item in range(size):
            heat[item] *= f.h
        for position, item in enumerate(hot):
            heat[item] += first_pass[position]
    return reached


@kernel
def popularity(
    items: Rows, recent: Array, among: Array, f: Formula, s: Scratch, budget: int
) -> int:
    """`conduct` for the `popular` algorithm: heat for the items `among`, or if none, for all."""
    count, spans, heat, reached = len(among) or len(items.spans), items.spans, s.heat, s.reached
    if count > budget:
        return OVER_BUDGET
    # Each later term only breaks ties; the last one admits items with no link.
    for position in range(count):
        item = among[position] if len(among) else np.uint32(position)
        degree, reached[position] = spans[item, 1] + 1 / GRID, item
        heat[item] = recent[item] + degree * 2 / GRID if f.kind == BY_RECENT else degree
    return count if len(among) else EVERY_ITEM


@kernel
def cool(s: Scratch, size: int, reached: int) -> None:
    heat = s.heat
    if reached == EVERY_ITEM:
        heat[:size] = 0
    for item in s.reached[: max(reached, 0)]:
        heat[item] = 0
