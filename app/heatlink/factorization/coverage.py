"""What packed factors cover, a line at a time.

Fitness is the worth of what they cover: a reward for each one, less a penalty for each zero.
A "line" is a row or a column; every kernel works on either side, given the transposes.
"""

from typing import Any, NamedTuple

import numpy as np

from heatlink.arrays import Array, inner, kernel, uncounted
from heatlink.factorization.bits import Factors, Lines, Prices
from heatlink.factorization.words import ONE, lowest, popcount


class Workspace(NamedTuple):
    places: Array
    values: Array
    """By factor, the non-zero words of its columns and their places, up to a value of zero."""
    lengths: Array
    once: Array
    twice: Array
    """The current row's cells that are covered at least once, and at least twice."""
    present: Array
    held: Array


@inner
def workspace(columns: Array) -> Workspace:
    rank, width = columns.shape
    places, values = np.empty((rank, width + 1), np.uint32), np.empty((rank, width + 1), np.uint64)
    lengths = np.empty(rank, np.int64)
    for factor in range(rank):
        count = 0
        for place in range(width):
            places[factor, count], values[factor, count] = place, columns[factor, place]
            count += columns[factor, place] != 0
        values[factor, count], lengths[factor] = 0, count
    once, twice = np.zeros(width, np.uint64), np.zeros(width, np.uint64)
    present, held = np.empty(rank + 1, np.uint32), np.empty(rank + 1, np.uint32)
    return Workspace(places, values, lengths, once, twice, present, held)


@uncounted
def include(w: Workspace, factor: Any) -> None:
    entry = np.uint64(0)
    while w.values[factor, entry]:
        value, place = w.values[factor, entry], w.places[factor, entry]
        entry += ONE
        w.twice[place] |= w.once[place] & value
        w.once[place] |= value


@uncounted
def cover(w: Workspace, unknown: Array, line: Any, count: int) -> None:
    """Unknown cells count as covered twice, so that no flip is ever priced for them."""
    if len(w.once) == 1 and not len(unknown):  # spares a call to memset
        w.once[0] = w.twice[0] = 0
    else:
        for place in range(len(w.once)):
            w.once[place] = w.twice[place] = unknown[line, place] if len(unknown) else np.uint64(0)
    for position in range(count):
        include(w, w.held[position])


@uncounted
def holders(own: Array, block: Any, present: Array) -> int:
    """List the factors that hold any of a block's 64 lines."""
    count = 0
    for factor in range(len(own)):
        present[count] = factor
        count += own[factor, block] != 0
    return count


@uncounted
def held_by(own: Array, block: Any, bit: Any, present: Array, listed: int, held: Array) -> int:
    count = 0
    for position in range(listed):
        held[count] = present[position]
        count += own[present[position], block] & bit != 0
    return count


@uncounted
def tally(w: Workspace, ones: Array, line: Any, factor: Any, member: Any) -> tuple[int, int]:
    """The ones and the zeros of a row that a factor covers, or would, and that no other does."""
    hits = cells = 0
    entry, taken = np.uint64(0), w.twice if member else w.once
    while w.values[factor, entry]:
        value, place = w.values[factor, entry], w.places[factor, entry]
        entry += ONE
        region = value & ~taken[place]
        cells += popcount(region)
        hits += popcount(region & ones[line, place])
    return hits, cells - hits


@uncounted
def _survey(
    lines: Lines, prices: Prices, own: Array, w: Workspace, worth: Array
) -> tuple[int, int]:
    ones, unknown = lines
    hits = cells = 0
    for block in range(own.shape[1]):
        listed, pending = holders(own, block, w.present), np.uint64(0)
        for position in range(listed):
            pending |= own[w.present[position], block]
        while pending:
            bit, line = pending & ~(pending - ONE), np.uint64(64 * block + lowest(pending))
            pending ^= bit
            count = held_by(own, block, bit, w.present, listed, w.held)
            cover(w, unknown, line, count)
            for place in range(len(w.once)):
                covered = w.once[place] & ~unknown[line, place] if len(unknown) else w.once[place]
                hits += popcount(covered & ones[line, place])
                cells += popcount(covered)
            for position in range(count if len(worth) else 0):
                gained, lost = tally(w, ones, line, w.held[position], True)
                worth[w.held[position]] += prices.reward * gained - prices.penalty * lost
    return hits, cells - hits


@kernel
def survey(lines: Lines, prices: Prices, factors: Factors, worth: Array) -> tuple[int, int]:
    """The ones and the zeros covered. Fills `worth`, if it has room, with each factor's own
    part."""
    worth[:] = 0
    return _survey(lines, prices, factors.rows, workspace(factors.columns), worth)


@kernel
def fitness(lines: Lines, prices: Prices, factors: Factors) -> int:
    hits, misses = survey(lines, prices, factors, np.empty(0, np.int64))
    return prices.reward * hits - prices.penalty * misses
