"""Finding the best items without scoring them all.

An item's rank is a rough log2 of an upper bound on its score, in fixed point. It is cheap for a
whole catalogue, and only the few items whose rank can reach the list are then scored.
"""

import heapq
import math
from typing import Any

import numpy as np

from heatlink.arrays import Array, inlined, kernel, uncounted
from heatlink.diffusion.family import DEGREE_PRIOR, RECENT_PRIOR, Formula
from heatlink.diffusion.intrinsics import bitcast
from heatlink.diffusion.layout import BLOCK, CHUNK, Cached, Candidates, Scratch, Weights
from heatlink.diffusion.walk import EVERY_ITEM, gather
from heatlink.graph.rows import Rows

RANK_BITS = 6
RANK_UNIT = 1 << RANK_BITS
NO_RANK, TOP_RANK = -(1 << 15), 1 << 14
LOG_ERROR = 0.087 + 1 / RANK_UNIT
TINY = 1e-30  # any positive heat ranks as at least this, which a float32 can hold

Best = list[tuple[float, int]]
"""A heap of (score, -item), padded with scores of 0."""


@inlined
def _log2(value: Any) -> Any:
    """A float32's top bits: its log2 in RANK_UNITs, at most LOG_ERROR too low."""
    return np.int32((bitcast(value) >> (23 - RANK_BITS)) - 127 * RANK_UNIT)


@kernel
def _weigh(
    spans: Array, recent: Array, listable: Array, least: int, f: Formula, out: Array
) -> None:
    """The log of each item's `factor_of`, or NO_RANK for one that may not be listed."""
    a, trend = np.float32(f.a), np.float32(f.trend)
    for item in range(len(spans)):
        degree = np.float32(np.int32(spans[item] >> 32))
        log = -a * np.float32(_log2(max(degree, np.float32(1))))
        if trend != 0:
            gained = _log2(np.float32(recent[item]) + np.float32(RECENT_PRIOR))
            log += trend * np.float32(gained - _log2(degree + np.float32(DEGREE_PRIOR)))
        wanted = (listable[item] != 0) & (degree >= np.float32(least))
        out[item] = np.int16(np.int32(log)) if wanted else np.int16(NO_RANK)


@kernel
def weigh_items(items: Rows, recent: Array, among: Candidates, f: Formula, kept: Weights) -> Array:
    key, weights = kept.key, kept.values[: len(items.spans)]
    if (key[0], key[1], key[2], key[3]) != (among.stamp, among.min_degree, f.a, f.trend):
        key[0], key[1], key[2], key[3] = among.stamp, among.min_degree, f.a, f.trend
        spans, listable = items.spans.reshape(-1).view(np.int64), among.listable.view(np.uint8)
        _weigh(spans, recent, listable, among.min_degree, f, weights)
    return weights


@kernel
def weigh_slots(
    items: Rows, recent: Array, among: Candidates, f: Formula, cached: Cached, s: Scratch
) -> None:
    """Bring `s.by_slot` up to date, and with it each chunk's largest weight."""
    by_item, key = weigh_items(items, recent, among, f, s.by_item), s.by_slot.key
    s.by_item.key[4] = cached.stamp
    if (key != s.by_item.key).any():
        size, order, by_slot = len(by_item), cached.items, s.by_slot.values
        for place in range(len(key)):
            key[place] = s.by_item.key[place]
        for slot in range(size):
            by_slot[slot] = by_item[order[slot]]
        by_slot[size : size + CHUNK] = NO_RANK
        for chunk in range(-(-size // CHUNK)):
            s.chunk_weights[chunk] = _largest(by_slot[chunk * CHUNK : (chunk + 1) * CHUNK])


@inlined
def rank_of(heat: Any, weight: Any) -> Any:
    total = np.float32(heat + TINY if heat > 0 else heat)
    rank = np.int16(_log2(total) + weight) if total < np.float32(np.inf) else np.int16(TOP_RANK)
    return rank if (total > np.float32(TINY / 2)) & (weight != NO_RANK) else np.int16(NO_RANK)


@kernel
def rank_each(heat: Array, weights: Array, ranks: Array) -> Array:
    """The leading part of `ranks`, filled and padded to whole blocks."""
    for item in range(len(weights)):
        ranks[item] = rank_of(heat[item], weights[item])
    padded = -(-len(weights) // BLOCK) * BLOCK
    for item in range(len(weights), padded):
        ranks[item] = NO_RANK
    return ranks[:padded]


@kernel
def rank_reached(
    items: Rows,
    recent: Array,
    among: Candidates,
    f: Formula,
    s: Scratch,
    kept: Weights,
    reached: int,
) -> Array:
    """The ranks of the items that a walk reached, or of all."""
    if reached == EVERY_ITEM:
        return rank_each(s.heat, weigh_items(items, recent, among, f, kept), s.ranks)
    nodes, weights = s.reached[:reached], np.empty(reached, np.int16)
    spans = gather(items.spans.reshape(-1).view(np.int64), nodes)
    recent = gather(recent, nodes) if f.trend != 0 else recent
    _weigh(
        spans, recent, gather(among.listable.view(np.uint8), nodes), among.min_degree, f, weights
    )
    return rank_each(gather(s.heat, nodes), weights, s.ranks)


@uncounted
def _largest(ranks: Array) -> Any:
    peak = np.int16(NO_RANK)
    for position in range(len(ranks)):
        peak = max(peak, ranks[position])
    return peak


@kernel
def block_peaks(ranks: Array) -> Array:
    peaks = np.empty(len(ranks) // BLOCK, np.int16)
    for block in range(len(peaks)):
        peaks[block] = _largest(ranks[block * BLOCK : (block + 1) * BLOCK])
    return peaks


@kernel
def likely_floor(ranks: Array, peaks: Array, count: int) -> int:
    """A rank that `count` items reach, and not many more."""
    heap = [np.int64(NO_RANK + 1)] * count
    for rank in peaks if len(peaks) >= 2 * count else ranks:
        if rank > heap[0]:
            heapq.heapreplace(heap, np.int64(rank))
    return int(heap[0])


@kernel
def band(ranks: Array, peaks: Array, low: int, high: int) -> Any:
    """A heap of `-rank << 32 | position`, for the ranks from `low` up to `high`."""
    found = [np.int64(0)] * 0
    for block in range(len(peaks)):
        if peaks[block] >= low:
            for position in range(block * BLOCK, (block + 1) * BLOCK):
                if low <= ranks[position] < high:
                    found.append(-np.int64(ranks[position]) << 32 | position)
    heapq.heapify(found)
    return found


@kernel
def floor_of(score: float, f: Formula) -> int:
    """No item of a lower rank can reach `score`."""
    if score <= 0:
        return NO_RANK + 1
    margin = LOG_ERROR * (1 + max(-f.a, 0.0) + abs(f.trend))
    return min(max(int((math.log2(score) - margin) * RANK_UNIT) - 2, NO_RANK + 1), TOP_RANK)


@inlined
def factor_of(degree: Any, recent: Any, f: Formula) -> float:
    """What turns an item's heat into its score."""
    factor = max(float(degree), 1.0) ** -f.a
    if f.trend != 0:
        factor *= ((recent + RECENT_PRIOR) / (degree + DEGREE_PRIOR)) ** f.trend
    return float(factor)


@kernel
def item_factors(items: Rows, recent: Array, f: Formula) -> Array:
    factors = np.empty(len(recent), np.float32)
    for item in range(len(recent)):
        factors[item] = factor_of(items.spans[item, 1], recent[item], f)
    return factors


@kernel
def drain(best: Best) -> tuple[Array, Array]:
    """The items and their scores, best first."""
    while best and best[0][0] == 0:
        heapq.heappop(best)
    keys, scores = np.empty(len(best), np.uint32), np.empty(len(best))
    for position in range(len(best) - 1, -1, -1):
        scores[position], negated = heapq.heappop(best)
        keys[position] = -negated
    return keys, scores
