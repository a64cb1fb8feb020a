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
from heatlink.scoring.walk import degree_powers, gather, row_of, seconds_of
from heatlink.scoring.windows import NOT_KEPT, Windows, place_bits, ring_of

AHEAD = 8  # windows that are being fetched while one is read


class Visits(NamedTuple):
    """One source's visits."""

    users: Array
    seconds: Array
    amounts: Array
    entries: Array
    """Where each one's window is kept, or is to be; or NOT_KEPT."""
    unread: Array
    """The visits whose windows are not there yet."""
    firsts: Array
    """For each of those, the cell at which the source's moment begins in the user's row."""


class Space(NamedTuple):
    """For reading one window."""

    moments: Array
    stops: Array
    words: Array
    """As in `Windows`, but of 64 bits."""


class Sizes(NamedTuple):
    """Of a window, in links."""

    links: Any
    not_later: Any
    """Those that did not come after the source."""
    moment: Any
    """Those of the source's own moment."""


class Heating(NamedTuple):
    """What all of a source's windows have in common."""

    formula: Formula
    place_bits: int
    marks: Array
    table: Array
    heat: Array
    reached: Array


@inlined
def _at(values: Array, index: Any) -> Any:
    """An unsigned index spares Numba's check for a negative one."""
    return values[np.uint64(index)]


@inner
def nearness_table(formula: Formula) -> Array:
    """The factor for an item that lies n places after the source, at index 2 · (window + n)."""
    middle = 2 * formula.window
    table = np.zeros(2 * middle + 1)
    for doubled in range(2, middle + 1):
        table[middle + doubled] = (doubled / 2) ** -formula.distance_exponent
        table[middle - doubled] = table[middle + doubled] * formula.backward
    return table


@inner
def spread(
    query: Query, kept: Windows, position: int, table: Array, reached: Array, count: Any
) -> Any:
    """Add one source's heat, with every source's weight in `scratch.marks`.

    Items that get their first heat join the `count` in `reached`, unless that has no room at all.
    Returns the new count.
    """
    users, formula, marks = query.users, query.formula, query.scratch.marks
    source, latest = query.sources.items[position], -np.int64(query.visits[position])
    visited, seconds = (
        row_of(query.items, source)[latest:],
        seconds_of(query.items, source)[latest:],
    )
    amounts = degree_powers(users, visited, -formula.user_exponent, query.scratch.powers[1])
    weight = marks[source]
    scale = weight * float(len(visited)) ** -formula.source_exponent
    for visit in range(len(visited)):
        amounts[visit] *= scale
    entries = _entries_of(query, kept, source, len(visited))
    unread = _unread(users, kept, visited, seconds, entries)
    firsts = _locate(users, gather(visited, unread), gather(seconds, unread))
    numbers = np.empty((3, 8 * formula.window + 8), np.int64)
    space = Space(numbers[0], numbers[1], numbers[2])
    visits = Visits(visited, seconds, amounts, entries, unread, firsts)
    marks[source] = 0  # it does not agree with itself
    count = _visit(query, kept, visits, table, space, reached, count)
    marks[source] = weight
    return count


@inner
def _entries_of(query: Query, kept: Windows, source: Any, visits: int) -> Array:
    """A link's entry follows from its place in the item's row, so newer links leave it there."""
    degree, entries = int(np.int64(query.items.spans[source, 1])), np.full(visits, NOT_KEPT)
    start, size = ring_of(kept, source, degree, query.formula.latest_users)
    if start != NOT_KEPT:
        place = (degree - visits) % size
        for line in range(0, AHEAD * kept.words.shape[1], 16):
            prefetch(kept.words, (start + place) * kept.words.shape[1] + line)
        for visit in range(visits):
            entries[visit], place = start + place, place + 1 if place + 1 < size else 0
    return entries


@inlined
def _span_of(users: Rows, user: Any) -> Any:
    return np.int64(users.spans[user, 0]) << 32 | np.int64(users.spans[user, 1])


@inner
def _unread(users: Rows, kept: Windows, visited: Array, seconds: Array, entries: Array) -> Array:
    unread, count = np.empty(len(visited), np.uint32), 0
    for visit, entry in enumerate(entries):
        unread[count], is_kept = visit, False
        if entry != NOT_KEPT:
            tag = _at(kept.tags, entry)
            is_same_row = (tag.span == _span_of(users, visited[visit])) & (tag.arena == kept.arena)
            is_kept = is_same_row & (tag.second == seconds[visit])
        count += not is_kept
    return unread[:count]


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
    query: Query,
    kept: Windows,
    visits: Visits,
    table: Array,
    space: Space,
    reached: Array,
    count: Any,
) -> Any:
    users, window, width, read = query.users, query.formula.window, kept.words.shape[1], 0
    heating = Heating(
        query.formula, place_bits(window), query.scratch.marks, table, query.scratch.heat, reached
    )
    for visit, entry in enumerate(visits.entries):
        coming = _at(visits.entries, min(visit + AHEAD, len(visits.entries) - 1)) * width
        for link in range(0, width, 16):
            prefetch(kept.words, coming + link)
        if read == len(visits.unread) or visits.unread[read] != visit:
            tag = _at(kept.tags, entry)
            sizes = Sizes(np.int64(tag.links), np.int64(tag.not_later), np.int64(tag.moment))
            count = _heat(heating, _at(kept.words, entry), sizes, visits.amounts[visit], count)
            continue
        ahead = np.int64(visits.firsts[min(read + AHEAD, len(visits.firsts) - 1)])
        for cell in (ahead - window, ahead, ahead + window):
            prefetch(users.cells, cell)
            prefetch(users.seconds, cell)
        user, first, read = visits.users[visit], np.int64(visits.firsts[read]), read + 1
        sizes = _read(users, user, first, window, heating.place_bits, space)
        count = _heat(heating, space.words, sizes, visits.amounts[visit], count)
        if entry != NOT_KEPT and sizes.links <= width:
            tag, words = _at(kept.tags, entry), _at(kept.words, entry)
            tag.span, tag.arena, tag.second = (
                _span_of(users, user),
                kept.arena,
                visits.seconds[visit],
            )
            tag.links, tag.not_later, tag.moment = sizes
            for link in range(sizes.links):
                words[link] = space.words[link]
    return count


@uncounted
def _heat(heating: Heating, words: Array, sizes: Sizes, amount: float, count: Any) -> Any:
    """Add one window's heat."""
    formula, _, marks, table, heat, reached = heating
    bits, middle, shared = np.uint64(heating.place_bits), len(table) // 2, 0.0
    for link in range(np.uint64(sizes.not_later)):
        shared += marks[np.uint64(words[link]) >> bits]
    amount *= (1 + formula.agreement * shared) ** 2
    table[middle] = _at(table, middle + max(sizes.moment, 2)) * (1 + formula.backward) / 2
    for link in range(np.uint64(sizes.links)):
        item = np.uint64(words[link]) >> bits
        gained = amount * table[np.uint64(words[link]) - (item << bits)]
        if len(reached):
            reached[count] = item
            count += np.uint64((heat[item] == 0) & (gained > 0))
        heat[item] += gained
    return count


@uncounted
def _read(users: Rows, user: Any, first: Any, window: int, bits: int, space: Space) -> Sizes:
    """Put in `space` the window around the moment that begins at the cell `first`."""
    (spans, cells, seconds), (moments, stops, words) = users, space
    start = np.int64(spans[user, 0])
    low, stop, high = _surroundings(seconds, start, start + spans[user, 1], first, window)
    if stop - first > 2 * window:
        return Sizes(0, 0, 0)
    _number_moments(seconds, low, high, moments, stops)
    links, too_early, beginning = np.uint64(0), 0, first + stop - 2 * window
    for cell in range(low, high):
        place = _doubled_place(moments, stops, cell - low) - beginning
        words[links] = np.int64(_at(cells, cell)) << bits | place
        links += np.uint64(np.uint64(place) <= np.uint64(4 * window))
        too_early += place < 0
    return Sizes(np.int64(links), stop - low - too_early, stop - first)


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
