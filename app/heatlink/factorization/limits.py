"""Limits on the factors, and bringing factors back within them.

A descent flips bits freely, and is pruned after each sweep. Adding what gains and then dropping
what is worth least also swaps one for another.
"""

from typing import Any, NamedTuple

import numpy as np

from heatlink.arrays import Array, inner, kernel
from heatlink.factorization import coverage
from heatlink.factorization.bits import Factors, Lines, Prices
from heatlink.factorization.words import flip, has, members_of, size_of

NO_LIMIT = 1 << 30


class Side(NamedTuple):
    """For the rows, or for the columns."""

    factors_per_line: int = NO_LIMIT
    lines_per_factor: int = NO_LIMIT
    frozen: int = 0
    """So many of the first factors keep their lines."""


class Limits(NamedTuple):
    rows: Side = Side()
    columns: Side = Side()

    @classmethod
    def of(cls, factors_per_row: int | None, columns_per_factor: int | None, fixed: int) -> Limits:
        return cls(
            Side(factors_per_line=factors_per_row or NO_LIMIT),
            Side(lines_per_factor=columns_per_factor or NO_LIMIT, frozen=fixed),
        )


@kernel
def has_caps(limits: Limits) -> bool:
    rows, columns = limits
    return min(rows[0], rows[1], columns[0], columns[1]) < NO_LIMIT


@inner
def prune(lines: Lines, prices: Prices, factors: Factors, side: Side) -> int:
    """Bring the rows of `factors` within the limits of `side`, and count the work."""
    own, w, work = factors.rows, coverage.workspace(factors.columns), 0
    most = side.factors_per_line
    for line in range(len(lines.ones) if most < len(own) else 0):
        count, work = _covered(w, lines, own, line, most), work + len(own)
        while count > most:
            worths = np.empty(count, np.int64)
            for place in range(count):
                worths[place] = _worth(w, lines, prices, line, np.int64(w.held[place]))
            flip(own[w.held[worths.argmin()]], line)
            count, work = _covered(w, lines, own, line, most), work + 3 * count * len(w.once)
    for factor in range(side.frozen, len(own)):
        if size_of(own[factor]) > side.lines_per_factor:
            members = members_of(own[factor], np.empty(len(lines.ones), np.int64))
            worths = np.empty(len(members), np.int64)
            for place in range(len(members)):
                work += len(own) + _covered(w, lines, own, members[place], 0) * len(w.once)
                worths[place] = _worth(w, lines, prices, members[place], factor)
            for _ in range(len(members) - side.lines_per_factor):
                weakest = worths.argmin()
                flip(own[factor], members[weakest])
                worths[weakest] = 1 << 62
    return work


@inner
def _worth(w: coverage.Workspace, lines: Lines, prices: Prices, line: int, factor: Any) -> int:
    hits, misses = coverage.tally(w, lines.ones, line, factor, True)
    return prices.reward * hits - prices.penalty * misses


@inner
def _covered(w: coverage.Workspace, lines: Lines, own: Array, line: int, few: int) -> int:
    """List the factors that hold a line. If they are more than `few`, note what they cover."""
    count = 0
    for factor in range(len(own)):
        w.held[count] = factor
        count += int(np.int64(has(own[factor], line)))
    if count > few:
        coverage.cover(w, lines.unknown, line, count)
    return count
