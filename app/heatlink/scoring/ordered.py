"""The ordered walk: conduction between links that lie close together in a user's history.

    for each source β, of weight w, and each of the v users l that it visits
        for each item α that lies n ≤ window places from β in l's history
            heat[α] += w · v^-source_exponent · k_l^-user_exponent · n^-distance_exponent
                       · (1 if α came after β, else backward) · (1 + agreement · s)²

s is the weight of the other sources in that window that did not come after β. Two links of one
moment with g links lie g / 2 places apart, and half in each direction.

Rows have one order on every replica, so these sums do too.
"""

from typing import Any, NamedTuple

import numpy as np

from heatlink.arrays import Array, inlined, inner, uncounted
from heatlink.graph.rows import Rows
from heatlink.scoring.formula import Formula
from heatlink.scoring.intrinsics import prefetch
from heatlink.scoring.query import Query
from heatlink.scoring.walk import degree_powers, row_of, seconds_of

AHEAD = 8  # histories that are being fetched while one is read


class Visits(NamedTuple):
    """One source's visits."""

    users: Array
    firsts: Array
    """The cell at which the source's moment begins in each user's row."""
    amounts: Array


@inlined
def _at(values: Array, index: Any) -> Any:
    """An unsigned index spares Numba's check for a negative one."""
    return values[np.uint64(index)]


@inner
def nearness_table(formula: Formula) -> Array:
    """The factor for an item that lies n places after the source, at index `middle + 2·n`."""
    reach = 2 * formula.window
    table = np.zeros(2 * (4 * reach + 4) + 1)
    middle = len(table) // 2
    for doubled in range(2, reach + 1):
        table[middle + doubled] = (doubled / 2) ** -formula.distance_exponent
        table[middle - doubled] = table[middle + doubled] * formula.backward
    return table


@inner
def spread(query: Query, position: int, table: Array, reached: Array, count: Any) -> Any:
    """Add one source's heat, with every source's weight in `scratch.marks`.

    Items that get their first heat join the `count` in `reached`, unless that has no room at all.
    Returns the new count.
    """
    users, formula, marks = query.users, query.formula, query.scratch.marks
    source, latest = query.sources.items[position], -np.int64(query.visits[position])
    visited, weight = row_of(query.items, source)[latest:], marks[source]
    amounts = degree_powers(users, visited, -formula.user_exponent, query.scratch.powers[1])
    scale = weight * float(len(visited)) ** -formula.source_exponent
    for visit in range(len(visited)):
        amounts[visit] *= scale
    firsts = _locate(users, visited, seconds_of(query.items, source)[latest:])
    marks[source] = 0  # it does not agree with itself
    space = np.empty((2, len(table)), np.int64)
    count = _visit(query, Visits(visited, firsts, amounts), table, space, reached, count)
    marks[source] = weight
    return count


@inner
def _locate(users: Rows, visited: Array, seconds: Array) -> Array:
    """For each visited user, the first cell of the moment at their second.

    The binary searches go in step, so that their waits for memory overlap. In 32 bits they take a
    third of the time.
    """
    cells, left = np.empty(len(visited), np.uint32), np.empty(len(visited), np.uint32)
    times, longest = users.seconds, np.uint32(0)
    for visit, user in enumerate(visited):
        cells[visit], left[visit] = users.spans[user, 0], users.spans[user, 1]
        longest = max(longest, left[visit])
        prefetch(times, np.int64(cells[visit] + (left[visit] >> 1)))
    while longest > 1:
        for visit in range(len(visited)):
            half = np.uint32(left[visit] >> 1)
            middle = np.uint32(cells[visit] + half)
            is_later = times[np.uint32(middle - (half != 0))] < seconds[visit]
            cells[visit] = middle if is_later else cells[visit]
            left[visit] -= half
            prefetch(times, np.int64(cells[visit] + (left[visit] >> 1)))
        longest = np.uint32(longest - longest // 2)
    return cells


@uncounted
def _visit(
    query: Query, visits: Visits, table: Array, space: Array, reached: Array, count: Any
) -> Any:
    (spans, cells, seconds), formula, window = query.users, query.formula, query.formula.window
    heat, marks, middle = query.scratch.heat, query.scratch.marks, len(table) // 2
    moments, stops = space[0], space[1]
    for visit, user in enumerate(visits.users):
        ahead = np.int64(visits.firsts[min(visit + AHEAD, len(visits.users) - 1)])
        for coming in (ahead - window, ahead, ahead + window):
            prefetch(cells, coming)
            prefetch(seconds, coming)
        start, first = np.int64(spans[user, 0]), np.int64(visits.firsts[visit])
        low, stop, high = _surroundings(seconds, start, start + spans[user, 1], first, window)
        if stop - first > 2 * window:
            continue
        _number_moments(seconds, low, high, moments, stops)
        origin, shared = first + stop, 0.0
        for cell in range(low, stop):
            is_near = _doubled_place(moments, stops, cell - low) >= origin - 2 * window
            shared += marks[_at(cells, cell)] * is_near
        amount = visits.amounts[visit] * (1 + formula.agreement * shared) ** 2
        table[middle] = table[middle + max(stop - first, 2)] * (1 + formula.backward) / 2
        for cell in range(low, high):
            item, place = _at(cells, cell), _doubled_place(moments, stops, cell - low)
            gained = amount * _at(table, middle + place - origin)
            if len(reached):
                reached[count] = item
                count += np.uint64((heat[item] == 0) & (gained > 0))
            heat[item] += gained
    return count


@uncounted
def _surroundings(seconds: Array, start: Any, end: Any, first: Any, window: int) -> Any:
    """In a row from `start` to `end`: where the moment that begins at `first` stops, between the
    bounds of the moments in its window. One too large to be in any window may be cut short."""
    stop, reach = first + 1, 2 * window + 1
    while stop < min(end, first + reach) and _at(seconds, stop) == _at(seconds, first):
        stop += 1
    low, high = max(first - window, start), min(stop + window, end)
    while low > max(first - reach, start) and _at(seconds, low - 1) == _at(seconds, low):
        low -= 1
    while high < min(stop + reach, end) and _at(seconds, high) == _at(seconds, high - 1):
        high += 1
    return low, stop, high


@uncounted
def _number_moments(seconds: Array, low: Any, high: Any, moments: Array, stops: Array) -> None:
    """Give each cell from `low` on its moment's number, from 1, and each moment the cell at which
    it stops. This has no branch, since nothing can predict where moments end."""
    moment, previous, stops[0] = np.uint64(1), _at(seconds, low), low
    for cell in range(low, high):
        second = _at(seconds, cell)
        moment += np.uint64(second != previous)
        moments[np.uint64(cell - low)], stops[moment], previous = moment, cell + 1, second


@inlined
def _doubled_place(moments: Array, stops: Array, link: Any) -> Any:
    """The start plus the stop of a link's moment."""
    return _at(stops, _at(moments, link) - 1) + _at(stops, _at(moments, link))
