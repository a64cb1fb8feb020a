"""The ordered walk: conduction between links that lie close together in a user's history.

    for each source β, of weight w, and each of the v users l that it visits
        for each item α that lies n ≤ window places from β in l's history
            heat[α] += w · v^-source_exponent · k_l^-user_exponent · n^-distance_exponent
                       · (1 if α came after β, else backward) · (1 + agreement · s)²

s is the weight of the other sources in that window that did not come after β. Two links of one
moment with g links lie g / 2 places apart, and half in each direction.

Rows have one order on every replica, so these sums do too.
"""

from typing import Any

import numpy as np

from heatlink.arrays import Array, kernel, uncounted
from heatlink.graph.rows import Rows
from heatlink.scoring.formula import Formula
from heatlink.scoring.intrinsics import prefetch
from heatlink.scoring.query import Query
from heatlink.scoring.walk import degree_powers, row_of, seconds_of

AHEAD = 8  # histories that are being fetched while one is read


@kernel
def nearness_table(formula: Formula) -> Array:
    """The factor for an item that lies n places after the source, at index `middle + 2·n`."""
    reach = 2 * formula.window
    table = np.zeros(2 * (4 * reach + 4) + 1)
    middle = len(table) // 2
    for doubled in range(2, reach + 1):
        table[middle + doubled] = (doubled / 2) ** -formula.distance_exponent
        table[middle - doubled] = table[middle + doubled] * formula.backward
    return table


@kernel
def _locate(users: Rows, visited: Array, seconds: Array) -> Array:
    """For each visited user, the first cell of the moment at their second.

    The binary searches go in step, so that their waits for memory overlap.
    """
    cells, left, longest = np.empty(len(visited), np.uint64), np.empty_like(visited), 0
    for visit, user in enumerate(visited):
        cells[visit], left[visit] = users.spans[user, 0], users.spans[user, 1]
        longest = max(longest, left[visit])
    while longest > 1:
        for visit in range(len(visited)):
            half = left[visit] >> np.uint32(1)
            is_before = users.seconds[cells[visit] + np.uint64(max(half, 1) - 1)] < seconds[visit]
            cells[visit] += np.uint64(half * is_before)
            left[visit] -= half
        longest -= longest // 2
    return cells


@uncounted
def _surroundings(seconds: Array, first: int, window: int) -> tuple[int, int, int]:
    """Where in a history the moment that begins at `first` ends, and the part of the history that
    has every moment in its window. A moment too large to be in any window may be cut short."""
    size, stop = len(seconds), first + 1
    while stop < min(size, first + 2 * window + 1) and seconds[stop] == seconds[first]:
        stop += 1
    low, high = max(first - window, 0), min(stop + window, size)
    while low > max(first - 2 * window - 1, 0) and seconds[low - 1] == seconds[low]:
        low -= 1
    while high < min(stop + 2 * window + 1, size) and seconds[high] == seconds[high - 1]:
        high += 1
    return low, stop, high


@uncounted
def _double_places(seconds: Array, places: Array) -> None:
    """For each link, the start plus the stop of its moment, without a branch to mispredict."""
    start, stop, size = 0, len(seconds), len(seconds)
    places[0] = 0
    for link in range(1, size):
        start = link if seconds[np.uint64(link)] != seconds[np.uint64(link - 1)] else start
        places[np.uint64(link)] = start
    places[size - 1] += size
    for link in range(size - 1, 0, -1):
        stop = link if seconds[np.uint64(link)] != seconds[np.uint64(link - 1)] else stop
        places[np.uint64(link - 1)] += stop


@kernel
def spread(query: Query, position: int, table: Array, reached: Any) -> Any:
    """Add one source's heat, with every source's weight in `scratch.marks`.

    `reached` is the number of items in `scratch.reached_items`, before and as returned.
    """
    users, formula, scratch = query.users, query.formula, query.scratch
    source, visits = query.sources.items[position], int(np.int64(query.visits[position]))
    heat, marks, listed, window = scratch.heat, scratch.marks, scratch.reached_items, formula.window
    visited = row_of(query.items, source)[-visits:]
    firsts = _locate(users, visited, seconds_of(query.items, source)[-visits:])
    by_user = degree_powers(users, visited, -formula.user_exponent, scratch.powers[1])
    weight, middle = marks[source] * float(visits) ** -formula.source_exponent, len(table) // 2
    places = np.empty(len(table), np.int64)
    for visit, user in enumerate(visited):
        ahead = np.int64(firsts[min(visit + AHEAD, visits - 1)])
        for cell in (ahead - window, ahead, ahead + window):
            prefetch(users.cells, cell)
            prefetch(users.seconds, cell)
        seconds, first = seconds_of(users, user), np.int64(firsts[visit]) - users.spans[user, 0]
        low, stop, high = _surroundings(seconds, first, window)
        if stop - first > 2 * window:
            continue
        items, origin = row_of(users, user)[low:high], first + stop - 2 * low
        _double_places(seconds[low:high], places)
        shared = 0.0
        for link, item in enumerate(items[: stop - low]):
            shared += marks[item] * ((places[link] >= origin - 2 * window) & (item != source))
        amount = weight * by_user[visit] * (1 + formula.agreement * shared) ** 2
        table[middle] = table[middle + max(stop - first, 2)] * (1 + formula.backward) / 2
        for link, item in enumerate(items):
            gained = amount * table[np.uint64(middle + places[link] - origin)]
            listed[reached] = item
            reached += np.uint64((heat[item] == 0) & (gained > 0))
            heat[item] += gained
    return reached
