"""Covering the ones with rectangles that hold no zero.

`allowed` is the matrix's ones and unknown cells, by row; `across` is the same, by column.
`wanted` holds the ones that still need covering, and the kernels clear what they cover.
"""

from typing import Any

import numpy as np

from heatlink.arrays import Array, inner, kernel
from heatlink.factorization.bits import Factors
from heatlink.factorization.words import ONE, has, is_within, members_of, popcount, size_of


@inner
def _common(lines: Array, chosen: Array, out: Array) -> None:
    """What the chosen lines, of which there is at least one, all have."""
    for place in range(len(out)):
        out[place] = lines[chosen[0], place]
    for line in chosen[1:]:
        for place in range(len(out)):
            out[place] &= lines[line, place]


@inner
def _take(allowed: Array, across: Array, wanted: Array, rows: Array, columns: Array) -> None:
    """Grow `columns` into a maximal rectangle, and clear it from `wanted`."""
    room = np.empty(max(len(allowed), len(across)), np.int64)
    _common(across, members_of(columns, room), rows)
    members = members_of(rows, room)
    _common(allowed, members, columns)
    for row in members:
        for place in range(len(columns)):
            wanted[row, place] &= ~columns[place]


@kernel
def grecond(
    allowed: Array, across: Array, wanted: Array, found: Factors, budget: int, stop: Array
) -> int:
    """Belohlavek and Vychodil's greedy cover: each factor adds the best column while it gains.

    Returns how many factors it made before the ones, the room or the budget of work ran out.
    """
    room, closed = np.empty(len(allowed), np.int64), np.empty(allowed.shape[1], np.uint64)
    rows, trial = np.empty((2, across.shape[1]), np.uint64)
    left = np.zeros(len(allowed), np.int64)
    for factor in range(len(found.rows)):
        for row in range(len(allowed)):
            left[row] = size_of(wanted[row])
        best, chosen, columns = 0, 0, found.columns[factor]
        rows[:] = ~np.uint64(0)
        while chosen >= 0:
            chosen = -1
            for column in range(len(across)):
                for place in range(len(rows)):
                    trial[place] = rows[place] & across[column, place]
                members, ceiling = members_of(trial, room), 0
                for row in members:
                    ceiling += left[row]
                budget -= len(rows) + len(members)
                if ceiling > best:
                    _common(allowed, members, closed)
                    gain = 0
                    for row in members:
                        for place in range(len(closed)):
                            gain += popcount(wanted[row, place] & closed[place])
                    budget -= 2 * len(members) * len(closed)
                    if gain > best:
                        best, chosen = gain, column
                if budget < 0 or stop[0]:
                    columns[:] = 0
                    return factor
            if chosen >= 0:
                columns[chosen >> 6] |= ONE << np.uint64(chosen & 63)
                for place in range(len(rows)):
                    rows[place] &= across[chosen, place]
        if not best:
            return factor
        _take(allowed, across, wanted, found.rows[factor], columns)
    return len(found.rows)


@kernel
def drop_implied(allowed: Array, across: Array, wanted: Array, stop: Array) -> None:
    """A maximal rectangle that holds a row holds every row that contains it, so where a smaller
    row wants a column, the larger ones need not. Of equal rows, the first keeps its wants."""
    room = np.empty(max(len(allowed), len(across)), np.int64)
    above = np.empty(across.shape[1], np.uint64)
    for row in range(len(allowed)):
        if wanted[row].any() and not stop[0]:
            _common(across, members_of(allowed[row], room), above)
            for other in members_of(above, room):
                if other > row or not is_within(allowed[other], allowed[row]):
                    for place in range(wanted.shape[1]):
                        wanted[other, place] &= ~wanted[row, place]


@inner
def _is_forced(allowed: Array, wanted: Array, row: Any, others: Array, span: Array) -> bool:
    """Whether one rectangle holds every wanted one that could share a rectangle with a cell.

    The cell is in `row`, and `others` are the rows that its column allows. Fills `span`.
    """
    limit = allowed[row].copy()
    span[:] = 0
    for other in others:
        shared = np.uint64(0)
        for place in range(len(span)):
            shared |= wanted[other, place] & allowed[row, place]
        for place in range(len(span) if shared else 0):
            span[place] |= wanted[other, place] & allowed[row, place]
            limit[place] &= allowed[other, place]
            if span[place] & ~limit[place]:
                return False
    return True


@kernel
def take_forced(
    allowed: Array, across: Array, wanted: Array, found: Factors, count: int, stop: Array
) -> int:
    """Add rectangles that some smallest cover is sure to have. Returns the new count."""
    rows, columns = np.empty(len(allowed), np.int64), np.empty(len(across), np.int64)
    for row in range(len(allowed)):
        for column in members_of(wanted[row], columns):
            if count == len(found.rows) or stop[0]:
                return count
            is_wanted = has(wanted[row], column)
            span = found.columns[count]
            if is_wanted and _is_forced(
                allowed, wanted, row, members_of(across[column], rows), span
            ):
                _take(allowed, across, wanted, found.rows[count], span)
                count += 1
    return count


@kernel
def count_apart(allowed: Array, across: Array, wanted: Array, order: Array) -> int:
    """Greedily count wanted ones of which no two fit one rectangle: a lower bound on a cover."""
    room, count = np.empty(max(len(allowed), len(across)), np.int64), 0
    for row in order:
        while wanted[row].any():
            columns, count = members_of(wanted[row], room), count + 1
            for other in members_of(across[columns[row % len(columns)]], room):
                for place in range(wanted.shape[1]):
                    wanted[other, place] &= ~allowed[row, place]
    return count


@kernel
def regroup(
    allowed: Array,
    across: Array,
    wanted: Array,
    cover: Factors,
    order: Array,
    found: Factors,
    stop: Array,
) -> int:
    """Rebuild a cover, rectangle by rectangle. Each keeps the ones that are still wanted of it and
    takes in what others it can, trying rows in `order`. The count never rises."""
    room, count = np.empty(len(allowed), np.int64), 0
    limit = np.empty(allowed.shape[1], np.uint64)
    for factor in range(len(cover.rows)):
        span = found.columns[count]
        span[:], limit[:] = 0, ~np.uint64(0)
        for row in members_of(cover.rows[factor], room):
            shared = np.uint64(0)
            for place in range(len(span)):
                shared |= wanted[row, place] & cover.columns[factor, place]
            for place in range(len(span) if shared else 0):
                span[place] |= wanted[row, place] & cover.columns[factor, place]
                limit[place] &= allowed[row, place]
        if span.any():
            for row in order[:0] if stop[0] else order:
                shared = missing = np.uint64(0)
                for place in range(len(span)):
                    shared |= wanted[row, place] & limit[place]
                    missing |= span[place] & ~allowed[row, place]
                for place in range(len(span) if shared and not missing else 0):
                    span[place] |= wanted[row, place] & limit[place]
                    limit[place] &= allowed[row, place]
            _take(allowed, across, wanted, found.rows[count], span)
            count += 1
    return count
