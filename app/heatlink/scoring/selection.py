"""Finding the best items without scoring them all.

An item's grade is a rough log2 of an upper bound on its score, in fixed point: the grade of its
heat, plus a bias that stands for its degree, trend and boost. Grades are cheap for a whole
catalogue. Items are then scored from the highest grade down, until no other can enter the list.
"""

import heapq
import math
from typing import Any, NamedTuple

import numpy as np

from heatlink.arrays import Array, inlined, inner, kernel, uncounted
from heatlink.scoring.formula import DEGREE_PRIOR, RECENT_PRIOR
from heatlink.scoring.intrinsics import bitcast
from heatlink.scoring.pairs import canonical_heat
from heatlink.scoring.query import Query
from heatlink.scoring.walk import EVERY_ITEM, gather, is_plain

GRADE_BITS = 6
GRADE_UNIT = 1 << GRADE_BITS
NO_GRADE, TOP_GRADE = -(1 << 15), 1 << 14
LOG_ERROR = 0.087 + 1 / GRADE_UNIT
BOOST_ROUNDING = math.ceil(LOG_ERROR * GRADE_UNIT)
TINY = 1e-30  # any positive heat is graded as at least this, which a float32 can hold
BLOCK = 64  # grades under one peak
# Heat from weighted sources keeps 24 of its 53 bits. It rounds up from an odd point, and not from
# halfway, where short binary fractions would lie exactly.
DROPPED_BITS, ROUNDING_POINT = 29, 0xC3910C9

Best = list[tuple[float, int]]
"""A heap of (score, -item), padded with scores of 0."""


class Scaling(NamedTuple):
    """The part of a formula that turns heat into a score."""

    item_exponent: float
    trend: float


@inlined
def _log2(value: Any) -> Any:
    """A float32's top bits: its log2 in GRADE_UNITs, at most LOG_ERROR too low."""
    return np.int32((bitcast(value) >> (23 - GRADE_BITS)) - 127 * GRADE_UNIT)


@inlined
def factor_of(degree: Any, recent: Any, scaling: Scaling) -> float:
    """What turns an item's heat into its score."""
    factor = max(float(degree), 1.0) ** -scaling.item_exponent
    if scaling.trend != 0:
        factor *= ((recent + RECENT_PRIOR) / (degree + DEGREE_PRIOR)) ** scaling.trend
    return float(factor)


@inner
def _write_biases(spans: Array, recent: Array, mask: Array, scaling: Scaling, out: Array) -> None:
    """The log of each item's `factor_of`, or NO_GRADE for one that may not be listed."""
    exponent, trend = np.float32(scaling.item_exponent), np.float32(scaling.trend)
    for item in range(len(spans)):
        degree = np.float32(np.int32(spans[item] >> 32))
        log = -exponent * np.float32(_log2(max(degree, np.float32(1))))
        if trend != 0:
            gained = _log2(np.float32(recent[item]) + np.float32(RECENT_PRIOR))
            log += trend * np.float32(gained - _log2(degree + np.float32(DEGREE_PRIOR)))
        out[item] = np.int16(np.int32(log)) if mask[item] != 0 else np.int16(NO_GRADE)


@inlined
def boost_of(boosts: Array, item: Any) -> float:
    return float(boosts[item]) if len(boosts) else 1.0


@inner
def _add_boosts(boosts: Array, biases: Array) -> None:
    """Their logs are rounded up, so that a grade is no further below its score than before."""
    for item in range(len(boosts)):
        is_boosted = (boosts[item] != 1) & (biases[item] != NO_GRADE)
        biases[item] += np.int16(_log2(boosts[item]) + BOOST_ROUNDING if is_boosted else 0)


@inner
def _biases_at(query: Query, scaling: Scaling, nodes: Array) -> Array:
    biases, eligible = np.empty(len(nodes), np.int16), query.eligible
    recent = gather(query.recent, nodes) if scaling.trend != 0 else query.recent
    spans = gather(query.items.spans.reshape(-1).view(np.int64), nodes)
    _write_biases(spans, recent, gather(eligible.mask.view(np.uint8), nodes), scaling, biases)
    if len(eligible.boosts):
        _add_boosts(gather(eligible.boosts, nodes), biases)
    return biases


@uncounted
def patches_seen(key: Array, query: Query, scaling: Scaling) -> int:
    """How many of the patched items the biases under `key` have seen, or -1 if they are for
    something else. The key then says that they are up to date."""
    stamp, patches = query.eligible.stamp, len(query.eligible.patched)
    is_same = (key[0], key[1], key[2]) == (stamp, scaling.item_exponent, scaling.trend)
    seen = int(key[3]) if is_same and key[3] <= patches else -1
    key[0], key[1], key[2], key[3] = stamp, scaling.item_exponent, scaling.trend, patches
    return seen


@inner
def biases_of(query: Query, scaling: Scaling, row: int) -> Array:
    """Every item's bias, from that row of the scratch space as far as it is still there."""
    kept, eligible = query.scratch.biases, query.eligible
    biases = kept.values[row, : len(query.items.spans)]
    seen = patches_seen(kept.keys[row], query, scaling)
    if seen < 0:
        spans = query.items.spans.reshape(-1).view(np.int64)
        _write_biases(spans, query.recent, eligible.mask.view(np.uint8), scaling, biases)
        _add_boosts(eligible.boosts, biases)
    elif seen < len(eligible.patched):
        items = eligible.patched[seen:]
        for position, bias in enumerate(_biases_at(query, scaling, items)):
            biases[items[position]] = bias
    return biases


@inlined
def grade_of(heat: Any, bias: Any) -> Any:
    total = np.float32(heat + TINY if heat > 0 else heat)
    grade = np.int16(_log2(total) + bias) if total < np.float32(np.inf) else np.int16(TOP_GRADE)
    return grade if (total > np.float32(TINY / 2)) & (bias != NO_GRADE) else np.int16(NO_GRADE)


@inner
def grade_each(heat: Array, biases: Array, grades: Array) -> Array:
    """The leading part of `grades`, filled and padded to whole blocks."""
    for item in range(len(biases)):
        grades[item] = grade_of(heat[item], biases[item])
    padded = -(-len(biases) // BLOCK) * BLOCK
    for item in range(len(biases), padded):
        grades[item] = NO_GRADE
    return grades[:padded]


@inlined
def floor_of(score: float, scaling: Scaling) -> int:
    """No item of a lower grade can reach `score`."""
    if score <= 0:
        return NO_GRADE + 1
    margin = LOG_ERROR * (1 + max(-scaling.item_exponent, 0.0) + abs(scaling.trend))
    return min(max(int((math.log2(score) - margin) * GRADE_UNIT) - 2, NO_GRADE + 1), TOP_GRADE)


@uncounted
def highest(grades: Array) -> Any:
    peak = np.int16(NO_GRADE)
    for position in range(len(grades)):
        peak = max(peak, grades[position])
    return peak


@inner
def first_band(grades: Array, best: Best, scaling: Scaling) -> tuple[Array, int]:
    """Each block's highest grade, and a grade that just enough items reach to fill the list.

    What those items score then tells how far down a second band has to go, if at all.
    """
    peaks = np.empty(len(grades) // BLOCK, np.int16)
    for block in range(len(peaks)):
        peaks[block] = highest(grades[block * BLOCK : (block + 1) * BLOCK])
    if best[0][0]:
        return peaks, floor_of(best[0][0], scaling)
    leading = [np.int64(NO_GRADE + 1)] * len(best)
    for grade in peaks if len(peaks) >= 2 * len(best) else grades:
        if grade > leading[0]:
            heapq.heapreplace(leading, np.int64(grade))
    return peaks, int(leading[0])


@inner
def band_of(grades: Array, peaks: Array, low: int, high: int) -> Any:
    """A heap of `-grade << 32 | position`, for the grades from `low` up to `high`."""
    band = [np.int64(0)] * 0
    for block in range(len(peaks)):
        if peaks[block] >= low:
            for position in range(block * BLOCK, (block + 1) * BLOCK):
                if low <= grades[position] < high:
                    band.append(-np.int64(grades[position]) << 32 | position)
    heapq.heapify(band)
    return band


@inlined
def _rounded(heat: float) -> Any:
    bits = np.float64(max(heat, 0.0)).view(np.int64) + ROUNDING_POINT
    return np.int64(bits >> DROPPED_BITS << DROPPED_BITS).view(np.float64)


@inlined
def settled(query: Query, item: Any, heat: float, ceiling: float, additions: Any) -> float:
    """Heat from weighted sources, rounded so that the order of its sum does not show.

    `ceiling` bounds every partial sum, and each of the `additions` errs by half a bit at most. If
    that could change the rounding, as it does a few times in a million, the sum is made again.
    """
    error = ceiling * (additions + 3 * len(query.sources.items) + 8) * 2.0**-53
    if _rounded(heat - error) != _rounded(heat + error):
        heat = canonical_heat(query, item)
    return float(_rounded(heat))


@inlined
def offer(best: Best, item: Any, score: float, scaling: Scaling) -> int:
    """Put an item in the list if it belongs there, and return the list's floor."""
    entry = (score, -int(np.int64(item)))
    if score > 0 and entry > best[0]:
        heapq.heapreplace(best, entry)
    return floor_of(best[0][0], scaling)


@inner
def select(query: Query, reached: int, scaling: Scaling, row: int, best: Best) -> None:
    """Fill `best` from the heat that a walk has left. `row` is where to keep the biases."""
    scratch, spans = query.scratch, query.items.spans
    heat, recent, nodes = scratch.heat, query.recent, scratch.reached_items[: max(reached, 0)]
    for item in query.eligible.excluded:
        heat[item] = 0
    if reached == EVERY_ITEM:
        grades = grade_each(heat, biases_of(query, scaling, row), scratch.grades)
    else:
        grades = grade_each(gather(heat, nodes), _biases_at(query, scaling, nodes), scratch.grades)
    (peaks, low), high, floor = first_band(grades, best, scaling), TOP_GRADE + 1, NO_GRADE + 1
    must_settle = query.is_weighted and is_plain(query.formula)
    while low < high:
        band = band_of(grades, peaks, low, high)
        while band and -(band[0] >> 32) >= floor:
            position = heapq.heappop(band) & 0xFFFFFFFF
            item = nodes[position] if len(nodes) else np.uint32(position)
            own_heat, degree = heat[item], spans[item, 1]
            if must_settle:
                own_heat = settled(query, item, own_heat, own_heat, degree)
            factor = factor_of(degree, recent[item], scaling)
            score = own_heat * (factor * boost_of(query.eligible.boosts, item))
            if score >= best[0][0]:
                floor = offer(best, item, score, scaling)
        low, high = floor, low


@inner
def drain(best: Best, items: Array, scores: Array) -> bool:
    """Write the list, best first. Returns whether it falls short of the room for it."""
    while best and best[0][0] == 0:
        heapq.heappop(best)
    is_short = len(best) < len(items)
    for place in range(len(best) - 1, -1, -1):
        scores[place], negated = heapq.heappop(best)
        items[place] = -negated
    return is_short


@kernel
def item_factors(degrees: Array, recent: Array, scaling: Scaling) -> Array:
    """`pow` is dear, and most items' factors depend on a small degree alone, so those are kept."""
    factors, by_degree = np.empty(len(recent), np.float32), np.zeros(1024, np.float32)
    for item, degree in enumerate(degrees):
        if degree >= len(by_degree) or (scaling.trend != 0 and recent[item]):
            factors[item] = factor_of(degree, recent[item], scaling)
        else:
            by_degree[degree] = by_degree[degree] or factor_of(degree, 0, scaling)
            factors[item] = by_degree[degree]
    return factors
