"""The tuned walk: from source items to the exact top of the list, for the whole family.

Heat comes from two places. Source items with a cached row of C contribute by vector adds; the
rest are walked, items → users → items. Cheap upper bounds then order the items, and only the few
that can reach the list are scored exactly.

A list never depends on what is cached. Where the cache applies (b = 1, c = 0, q = 1), each 1/k is
rounded to a multiple of 2^-33, so float64 sums are exact in any order. Other formulas add in
ascending order of node.
"""

import heapq
import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from heatlink.arrays import Array, inlined, kernel, uncounted
from heatlink.diffusion.family import BY_RECENT, DEGREE_PRIOR, DIFFUSION, RECENT_PRIOR, Formula
from heatlink.diffusion.layout import BLOCK, Cached, Candidates, Heat, Scratch
from heatlink.graph.rows import Rows

GRID = 2.0**33
UNLIMITED = 1 << 62
FEW = 60
# What `Heat.reached` holds in place of a count.
EVERY_ITEM, OVER_BUDGET = -1, -2
# A rank is a rough log2 of an upper bound on the score, in fixed point.
RANK_BITS = 6
RANK_UNIT = 1 << RANK_BITS
NO_RANK, TOP_RANK = -(1 << 15), 1 << 14
LOG_ERROR = 0.087 + 1 / RANK_UNIT
TINY = 1e-30  # any positive heat ranks as at least this, which a float32 can hold


@intrinsic
def _bitcast(context: Any, value: Any) -> Any:
    """A float32's bits as an int32, or the reverse."""
    target = types.int32 if value == types.float32 else types.float32

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return target(value), generate


@intrinsic
def _prefetch(context: Any, values: Any, index: Any) -> Any:
    """Ask the processor to start loading `values.flat[index]`, which need not exist."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        pointer, word = cgutils.voidptr_t, ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(builder.gep(data, [arguments[1]]), pointer)
        builder.call(function, [address, word(0), word(3), word(1)])
        return context.get_dummy_value()

    return types.void(values, types.int64), generate


@inlined
def _log2(value: Any) -> Any:
    """A float32's top bits: its log2 in RANK_UNITs, at most LOG_ERROR too low."""
    return np.int32((_bitcast(value) >> (23 - RANK_BITS)) - 127 * RANK_UNIT)


@inlined
def _row(rows: Rows, node: Any) -> Array:
    start = rows.spans[node, 0]
    return rows.cells[start : start + rows.spans[node, 1]]


@inlined
def _conductance(degree: Any) -> Any:
    return np.rint(GRID / degree) / GRID


@inlined
def _is_on_grid(f: Formula) -> bool:
    return f.b == 1 and f.c == 0 and f.q == 1 and f.h == 0


@uncounted
def _add_at(totals: Array, cells: Array, start: Any, stop: Any, amount: float) -> None:
    """A row's cells are distinct, so four can be loaded before any is stored."""
    one, four = np.uint64(1), np.uint64(4)
    while start + four <= stop:
        w, x, y, z = (
            cells[start],
            cells[start + one],
            cells[start + one + one],
            cells[start + four - one],
        )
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
            _prefetch(cells, ahead + line)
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
def _nonzero(totals: Array, size: int, reached: Array, count: int) -> Array:
    """The nodes that `_spread` reached, ascending."""
    if 0 <= count < size // 64:
        return _ascending(reached[:count])
    count = 0
    for node in range(size):
        reached[count] = node
        count += totals[node] != 0
    return reached[:count]


@kernel
def _degree_sum(rows: Rows, nodes: Array) -> int:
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
    budget -= 2 * _degree_sum(items, sources)
    if budget < 0:
        return OVER_BUDGET
    count = _spread(items, sources, amounts, s.warmth, s.warm)
    if _is_on_grid(f):
        warm = s.warm[:count]
        warmth = np.empty(count)
        for position, user in enumerate(warm):
            warmth[position] = s.warmth[user] * _conductance(users.spans[user, 1])
    else:
        warm = _nonzero(s.warmth, len(users.spans), s.warm, count)
        warmth = _powers(users, warm, -f.b)
        for position, user in enumerate(warm):
            warmth[position] *= s.warmth[user]
            if f.q != 1:
                warmth[position] **= f.q
    for user in warm:
        s.warmth[user] = 0
    work = _degree_sum(users, warm)
    if work > budget:
        return OVER_BUDGET
    dense = dense or work > len(items.spans) // 4
    return _spread(users, warm, warmth, s.heat, s.reached[:0] if dense else s.reached)


@kernel
def _partition(cached: Cached, sources: Array, first: int, last: int) -> tuple[Array, Array]:
    """The sources whose slot is from `first` up to `last`, and the others."""
    inside, outside = np.empty(len(sources), np.uint32), np.empty(len(sources), np.uint32)
    count = 0
    for position, item in enumerate(sources):
        slot = cached.slots[item] if item < len(cached.slots) else np.uint32(0)
        inside[count], outside[position - count] = item, item
        count += 1 if first <= slot < last else 0
    return inside[:count], outside[: len(sources) - count]


@kernel
def _correct(cached: Cached, sources: Array, marks: Array, least: float, totals: Array) -> None:
    """Add what the sources' rows lack: the terms, of a weight above `least`, not yet folded in."""
    for item in sources:
        marks[item] = cached.slots[item]
    for term in range(len(cached.weights)):
        if cached.weights[term] > least:
            members = cached.term_items[cached.term_starts[term] : cached.term_starts[term + 1]]
            first_slot, overlap = cached.first_slots[term], 0
            for item in members:
                overlap += marks[item] >= first_slot
            if overlap:
                amount = overlap * cached.weights[term]
                for item in members:
                    totals[item] += amount
    for item in sources:
        marks[item] = 0


@inlined
def _low_cell(word: Any) -> Any:
    return _bitcast(np.uint32(word << 16))


@kernel
def _padded(slots: Array) -> Array:
    """Followed by the row of zeros, so that rows can be summed four at a time."""
    padded = np.zeros(len(slots) + 3, np.uint32)
    for position, slot in enumerate(slots):
        padded[position] = slot
    return padded


@kernel
def _sum_floats(coarse: Array, slots: Array, size: int, bounds: Array) -> None:
    """Write the sum of bfloat16 rows. Read whole, a word is an upper bound on its high cell."""
    words, rows, padded = (size + 1) // 2, coarse.view(np.uint32), _padded(slots)
    even, odd = np.zeros(words, np.float32), np.zeros(words, np.float32)
    for first in range(0, len(slots), 4):
        p, q = rows[padded[first]], rows[padded[first + 1]]
        r, t = rows[padded[first + 2]], rows[padded[first + 3]]
        for ahead in range(first + 4, min(first + 8, len(slots))):
            for line in range(0, 64, 16):
                _prefetch(rows, np.int64(padded[ahead]) * rows.shape[1] + line)
        for j in range(words):
            w, x, y, z = p[j], q[j], r[j], t[j]
            even[j] += (_low_cell(w) + _low_cell(x)) + (_low_cell(y) + _low_cell(z))
            odd[j] += (_bitcast(w) + _bitcast(x)) + (_bitcast(y) + _bitcast(z))
    for j in range(words):
        bounds[2 * j], bounds[2 * j + 1] = even[j], odd[j]


@kernel
def _add_levels(coarse: Array, levels: Array, slots: Array, size: int, bounds: Array) -> None:
    """Add rows whose cells count their row's level."""
    padded = _padded(slots)
    for first in range(0, len(slots), 4):
        p, q, r, t = padded[first], padded[first + 1], padded[first + 2], padded[first + 3]
        lp, lq, lr, lt = levels[p], levels[q], levels[r], levels[t]
        w, x, y, z = coarse[p], coarse[q], coarse[r], coarse[t]
        for j in range(size):
            bounds[j] += (lp * np.float32(w[j]) + lq * np.float32(x[j])) + (
                lr * np.float32(y[j]) + lt * np.float32(z[j])
            )


@kernel
def _bound(cached: Cached, held: Array, loose: Array, size: int, s: Scratch) -> None:
    """Write to `s.bounds` an upper bound on the heat from the sources that have rows."""
    bounds = s.bounds
    _sum_floats(cached.coarse, _gather(cached.slots, held), size, bounds)
    if len(loose):
        _add_levels(cached.coarse, cached.levels, _gather(cached.slots, loose), size, bounds)
        _correct(cached, loose, s.marks, 0.0, bounds)
    rounding = np.float32(1.000001 + 1.2e-7 * (len(held) + len(loose) + len(cached.weights)))
    for item in range(size):
        bounds[item] *= rounding


@kernel
def _conduct(
    users: Rows,
    items: Rows,
    recent: Array,
    cached: Cached,
    sources: Array,
    f: Formula,
    s: Scratch,
    few: bool,
    budget: int,
) -> Heat:
    """Spread heat from the sources. Loose rows pay only where `few` items will be scored."""
    size, heat, none = len(items.spans), s.heat, sources[:0]
    if f.kind != DIFFUSION:
        count = len(sources) or size  # any sources are the only items to rank
        if count > budget:
            return Heat(OVER_BUDGET, False, none, none)
        # Each later term only breaks ties; the last one admits items with no link.
        for position in range(count):
            item = sources[position] if len(sources) else np.uint32(position)
            degree, s.reached[position] = items.spans[item, 1] + 1 / GRID, item
            heat[item] = recent[item] + degree * 2 / GRID if f.kind == BY_RECENT else degree
        return Heat(count if len(sources) else EVERY_ITEM, False, none, none)
    held, loose, walked = none, none, sources
    if not _is_on_grid(f):
        walked = _ascending(sources.copy())
    else:
        held, walked = _partition(cached, sources, 1, len(cached.exact))
        if few:
            loose, walked = _partition(cached, walked, len(cached.exact), len(cached.coarse))
    rows = len(held) + len(loose)
    if rows:
        budget -= rows * size // 16 + size + 2 * len(cached.term_items)
        budget -= 2 * _degree_sum(items, loose)
    reached = _walk(users, items, walked, _powers(items, walked, -f.c), f, s, rows > 0, budget)
    if reached == OVER_BUDGET:
        return Heat(OVER_BUDGET, False, none, none)
    if rows:
        _correct(cached, held, s.marks, -np.inf, heat)
        _bound(cached, held, loose, size, s)
        warm = s.warm[: _spread(items, loose, np.ones(len(loose)), s.warmth, s.warm)]
        for user in warm:
            s.warmth[user] *= _conductance(users.spans[user, 1])
        return Heat(EVERY_ITEM, True, _gather(cached.slots, held), warm)
    if f.h != 0:
        hot = _nonzero(heat, size, s.reached, reached).copy()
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
    return Heat(reached, False, none, none)


@kernel
def _weigh(
    spans: Array, recent: Array, listable: Array, least: int, f: Formula, out: Array
) -> None:
    """The log of each item's `_factor`, or NO_RANK for one that may not be listed."""
    a, trend = np.float32(f.a), np.float32(f.trend)
    for item in range(len(spans)):
        degree = np.float32(np.int32(spans[item] >> 32))
        log = -a * np.float32(_log2(max(degree, np.float32(1))))
        if trend != 0:
            gained = _log2(np.float32(recent[item]) + np.float32(RECENT_PRIOR))
            log += trend * np.float32(gained - _log2(degree + np.float32(DEGREE_PRIOR)))
        wanted = (listable[item] != 0) & (degree >= np.float32(least))
        out[item] = np.int16(np.int32(log)) if wanted else np.int16(NO_RANK)


@uncounted
def _rank(heat: Array, bounds: Array, weights: Array, ranks: Array) -> None:
    for item in range(len(weights)):
        total = np.float32(heat[item] + TINY if heat[item] > 0 else heat[item])
        if len(bounds):
            total += bounds[item]
        rank = np.int16(_log2(total) + weights[item])
        rank = rank if total < np.float32(np.inf) else np.int16(TOP_RANK)
        wanted = (total > np.float32(TINY / 2)) & (weights[item] != NO_RANK)
        ranks[item] = rank if wanted else np.int16(NO_RANK)


@kernel
def _gather(values: Array, nodes: Array) -> Array:
    gathered = np.empty(len(nodes), values.dtype)
    for position, node in enumerate(nodes):
        gathered[position] = values[node]
    return gathered


@kernel
def _rank_items(
    items: Rows, recent: Array, among: Candidates, f: Formula, s: Scratch, spread: Heat
) -> Array:
    """Rank the reached items, or all of them, padded to whole blocks."""
    spans, listable = items.spans.reshape(-1).view(np.int64), among.listable.view(np.uint8)
    heat, weights, memo = s.heat, s.weights[: len(spans)], s.weighed
    if spread.reached != EVERY_ITEM:
        nodes = s.reached[: spread.reached]
        heat, weights = _gather(heat, nodes), np.empty(len(nodes), np.int16)
        recent = _gather(recent, nodes) if f.trend != 0 else recent
        _weigh(
            _gather(spans, nodes), recent, _gather(listable, nodes), among.min_degree, f, weights
        )
    elif (memo[0], memo[1], memo[2], memo[3]) != (among.stamp, among.min_degree, f.a, f.trend):
        memo[0], memo[1], memo[2], memo[3] = among.stamp, among.min_degree, f.a, f.trend
        _weigh(spans, recent, listable, among.min_degree, f, weights)
    _rank(heat, s.bounds if spread.bounded else s.bounds[:0], weights, s.ranks)
    padded = -(-len(weights) // BLOCK) * BLOCK
    s.ranks[len(weights) : padded] = NO_RANK
    return s.ranks[:padded]


@kernel
def _block_peaks(ranks: Array) -> Array:
    peaks = np.empty(len(ranks) // BLOCK, np.int16)
    for block in range(len(peaks)):
        part = ranks[block * BLOCK : (block + 1) * BLOCK]
        peak = np.int16(NO_RANK)
        for position in range(len(part)):
            peak = max(peak, part[position])
        peaks[block] = peak
    return peaks


@kernel
def _kth_largest(ranks: Array, count: int) -> int:
    heap = [np.int64(NO_RANK + 1)] * count
    for rank in ranks:
        if rank > heap[0]:
            heapq.heapreplace(heap, np.int64(rank))
    return int(heap[0])


@kernel
def _pull(users: Array, warmth: Array) -> float:
    even = odd = 0.0
    for position in range(len(users) // 2):
        even += warmth[users[2 * position]]
        odd += warmth[users[2 * position + 1]]
    return float(even + odd + (warmth[users[-1]] if len(users) % 2 else 0.0))


@inlined
def _factor(degree: Any, recent: Any, f: Formula) -> float:
    """What turns an item's heat into its score."""
    factor = max(float(degree), 1.0) ** -f.a
    if f.trend != 0:
        factor *= ((recent + RECENT_PRIOR) / (degree + DEGREE_PRIOR)) ** f.trend
    return float(factor)


@kernel
def _select(
    items: Rows,
    recent: Array,
    exact: Array,
    spread: Heat,
    f: Formula,
    s: Scratch,
    ranks: Array,
    count: int,
) -> tuple[Array, Array]:
    """Score items in order of rank until no other can enter the best `count`."""
    margin = LOG_ERROR * (1 + max(-f.a, 0.0) + abs(f.trend))
    peaks, reached, warmth = _block_peaks(ranks), spread.reached, s.warmth
    count = max(min(count, len(ranks)), 1)
    best = [(0.0, 0)] * count  # a heap of (score, -item)
    floor = NO_RANK + 1
    low, high = _kth_largest(peaks if len(peaks) >= 2 * count else ranks, count), TOP_RANK + 1
    while low < high:
        band = [np.int64(0)] * 0
        for block in range(len(peaks)):
            if peaks[block] >= low:
                for position in range(block * BLOCK, (block + 1) * BLOCK):
                    if low <= ranks[position] < high:
                        band.append(-np.int64(ranks[position]) << 32 | position)
        heapq.heapify(band)
        while band and -(band[0] >> 32) >= floor:
            position = int(heapq.heappop(band) & 0xFFFFFFFF)
            item = np.uint32(position) if reached == EVERY_ITEM else s.reached[position]
            heat, factor = s.heat[item], _factor(items.spans[item, 1], recent[item], f)
            if spread.bounded:
                if (heat + s.bounds[item]) * factor < best[0][0]:
                    continue
                for slot in spread.slots:
                    heat += exact[slot, item]
                if len(spread.warm):
                    heat += _pull(_row(items, item), warmth)
            entry = (heat * factor, -int(np.int64(item)))
            if entry[0] > 0 and entry > best[0]:
                heapq.heapreplace(best, entry)
                if best[0][0] > 0:
                    floor = int((math.log2(best[0][0]) - margin) * RANK_UNIT) - 2
                    floor = min(max(floor, NO_RANK + 1), TOP_RANK)
        low, high = floor, low
    while best and best[0][0] == 0:
        heapq.heappop(best)
    keys, scores = np.empty(len(best), np.uint32), np.empty(len(best))
    for position in range(len(best) - 1, -1, -1):
        scores[position], negated = heapq.heappop(best)
        keys[position] = -negated
    return keys, scores


@kernel
def _cool(s: Scratch, size: int, spread: Heat) -> None:
    heat, warmth = s.heat, s.warmth
    if spread.reached == EVERY_ITEM:
        heat[:size] = 0
    if spread.bounded:
        s.bounds[: size + 1] = 0
    for item in s.reached[: max(spread.reached, 0)]:
        heat[item] = 0
    for user in spread.warm:
        warmth[user] = 0


@kernel
def top(
    users: Rows,
    items: Rows,
    recent: Array,
    cached: Cached,
    sources: Array,
    f: Formula,
    among: Candidates,
    count: int,
    s: Scratch,
    budget: int,
) -> tuple[Array, Array, bool]:
    """The `count` best items with a positive score, ties by key, and whether `budget` sufficed.

    The budget counts links visited. `sources` are distinct.
    """
    budget -= count * (len(sources) + 100)
    spread = _conduct(users, items, recent, cached, sources, f, s, count <= FEW, budget)
    if spread.reached == OVER_BUDGET:
        return sources[:0].copy(), np.empty(0), False
    for item in among.excluded:
        s.heat[item], s.bounds[item] = 0, 0
    ranks = _rank_items(items, recent, among, f, s, spread)
    keys, scores = _select(items, recent, cached.exact, spread, f, s, ranks, count)
    _cool(s, len(items.spans), spread)
    return keys, scores, True


@kernel
def _settled(exact: Array, spread: Heat, size: int, s: Scratch) -> Heat:
    """Add the cached rows into `s.heat`, which then needs no bounds."""
    heat = s.heat
    for slot in spread.slots:
        row = exact[slot]
        for item in range(size):
            heat[item] += row[item]
    return Heat(spread.reached, False, spread.slots[:0], spread.warm)


@kernel
def sweep(
    users: Rows,
    items: Rows,
    recent: Array,
    cached: Cached,
    sources: Array,
    f: Formula,
    variants: Array,
    among: Candidates,
    s: Scratch,
    weights: Array,
    weighed: Array,
    lists: Array,
    heat: Array,
) -> None:
    """`top` for each (a, trend) in `variants`, from one walk, into `lists` padded with -1.

    Each variant has a row of `weights` and `weighed`. If `heat` has room, it gets every item's
    heat: its score before the division by degree and the trend.
    """
    size = len(items.spans)
    sources = sources if f.kind == DIFFUSION else sources[:0]
    spread = _conduct(users, items, recent, cached, sources, f, s, False, UNLIMITED)
    whole = _settled(cached.exact, spread, size, s)
    for item in range(min(size, len(heat))):
        heat[item] = s.heat[item]
    for item in among.excluded:
        s.heat[item] = 0
    for variant in range(len(variants)):
        g = Formula(variants[variant, 0], f.b, f.c, f.q, f.h, variants[variant, 1], f.kind)
        own = Scratch(
            s.warmth,
            s.warm,
            s.tags,
            s.heat,
            s.reached,
            s.marks,
            s.bounds,
            s.ranks,
            weights[variant],
            weighed[variant],
        )
        ranks = _rank_items(items, recent, among, g, own, whole)
        keys, _ = _select(items, recent, cached.exact, whole, g, own, ranks, lists.shape[1])
        for place in range(lists.shape[1]):
            lists[variant, place] = np.int64(keys[place]) if place < len(keys) else -1
    _cool(s, size, spread)


@kernel
def heat_of(users: Rows, items: Rows, sources: Array, f: Formula, s: Scratch, heat: Array) -> None:
    """Write every item's heat from one pass, with no cache."""
    _walk(users, items, sources, np.ones(len(sources)), f, s, True, UNLIMITED)
    for item in range(len(items.spans)):
        heat[item], s.heat[item] = s.heat[item], 0
