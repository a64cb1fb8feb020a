"""Each item's count of recent links.

The recent links are the newest ones: as many as `recent_days` usual days bring, and more if that
would be too few links or users to go by. A window of days would empty after every pause, but one
new link moves this one by about one link. It depends only on what is stored, so replicas agree.
"""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array, kernel
from heatlink.graph.links import Links
from heatlink.graph.versioned import VersionedArray
from heatlink.times import DAY, EARLIEST, LATEST, MAX_AHEAD, SECOND

MIN_LINKS, MIN_USERS = 1000, 100
# A day with fewer links counts as that part of a day, so that stray dates leave "usual" alone.
FULL_DAY_LINKS = 100
CHUNK = 8192

# An event is a link as one number, which sorts by time. From the top, its bits hold the ten
# minutes since 1900, the low bits of the user's key, and the item's key. Those few bits of the user
# suffice to count users up to MIN_USERS, and to part links of one moment without favouring an item.
TICK = 600 * SECOND
USER_BITS, ITEM_BITS = 9, 30
_TICK_SHIFT = USER_BITS + ITEM_BITS
_USER_MASK, _ITEM_MASK = (1 << USER_BITS) - 1, (1 << ITEM_BITS) - 1


def as_events(links: Links) -> Array:
    """Sorted. Links with no time count as the oldest."""
    ticks, users = (
        (np.maximum(links.last_at, EARLIEST) - EARLIEST) // TICK,
        links.users & _USER_MASK,
    )
    events: Array = (ticks << USER_BITS | users) << ITEM_BITS | links.items
    events.sort()
    return events


class Shift(NamedTuple):
    """Items, once for each recent link that they have gained or lost."""

    gains: Array
    losses: Array


class Timeline:
    """A sorted multiset of events, kept in chunks so that a write moves only one of them.

    `now` is the time of the dataset's latest change. Links dated well after it are not recent.
    """

    def __init__(self, size: int, events: Array, days: float, now: int) -> None:
        self._chunks = _split(events)
        self._floors = [0, *(int(chunk[0]) for chunk in self._chunks[1:])]
        self._links_by_day = np.zeros((LATEST - EARLIEST) // DAY, np.int32)
        self._links, self._days = len(events), _tally(self._links_by_day, events, 1)
        """The days on which there are links, in units of 1 / FULL_DAY_LINKS."""
        self._start, self._end = self._window(days, now)
        recent = np.zeros(size, np.int32)
        for chunk in self._between(self._start, self._end):
            np.add.at(recent, chunk & _ITEM_MASK, np.int32(1))
        self._recent = VersionedArray(recent)

    @property
    def recent(self) -> Array:
        return self._recent.current

    @property
    def nbytes(self) -> int:
        return sum(chunk.nbytes for chunk in self._chunks)

    def update(self, size: int, added: Array, removed: Array, days: float, now: int) -> Shift:
        """Apply sorted events, then slide the window."""
        self._edit(added, sign=1)
        self._edit(removed, sign=-1)
        start, end = self._start, self._end
        self._start, self._end = self._window(days, now)
        entering = [_within(added, start, end), *self._between(self._start, start)]
        leaving = [_within(removed, start, end), *self._between(start, self._start)]
        entering += self._between(end, self._end)
        leaving += self._between(self._end, end)
        gains, losses = np.concatenate(entering) & _ITEM_MASK, np.concatenate(leaving) & _ITEM_MASK
        recent = self._recent.edit(size, np.concatenate((gains, losses)))
        np.add.at(recent, gains, np.int32(1))
        np.add.at(recent, losses, np.int32(-1))
        return Shift(gains, losses)

    def _window(self, days: float, now: int) -> tuple[int, int]:
        """The events from the first number up to the second are the recent ones."""
        end = (min(now + MAX_AHEAD, LATEST) - EARLIEST) // TICK + 1 << _TICK_SHIFT
        usual = days * self._links * FULL_DAY_LINKS / max(self._days, FULL_DAY_LINKS)
        links, users = max(round(usual), MIN_LINKS), MIN_USERS  # those still lacking
        seen = np.zeros(1 << USER_BITS, np.bool_)
        for chunk in self._newest_first(end) if links < self._links else ():
            users_reach = 0
            if users > 0:
                users_reach, users = _reach_of_users(chunk, seen, users)
            if links <= len(chunk) and not users:
                # One user's links of one moment are all recent, or none of them.
                return int(chunk[-max(links, users_reach)]) & ~_ITEM_MASK, end
            links -= len(chunk)
        return 0, end

    def _newest_first(self, end: int) -> Iterator[Array]:
        last = bisect_right(self._floors, end) - 1
        yield _within(self._chunks[last], 0, end)
        yield from map(self._chunks.__getitem__, reversed(range(last)))

    def _between(self, low: int, high: int) -> Iterator[Array]:
        if low < high:
            first = bisect_right(self._floors, low) - 1
            for chunk in self._chunks[first : bisect_right(self._floors, high)]:
                yield _within(chunk, low, high)

    def _edit(self, events: Array, sign: int) -> None:
        """Insert events, with a sign of 1, or delete them."""
        self._links += sign * len(events)
        self._days += _tally(self._links_by_day, events, sign)
        while len(events):
            index = bisect_right(self._floors, int(events[-1])) - 1
            first = events.searchsorted(self._floors[index])
            events, share = events[:first], events[first:]
            chunk = self._chunks[index]
            if sign > 0:
                chunk = np.concatenate((chunk, share))
                chunk.sort(kind="stable")
            else:
                repeat = np.arange(len(share)) - share.searchsorted(share)
                chunk = np.delete(chunk, chunk.searchsorted(share) + repeat)
            parts = _split(chunk) if len(chunk) or len(self._chunks) == 1 else []
            self._chunks[index : index + 1] = parts
            floors = [self._floors[index], *(int(part[0]) for part in parts[1:])]
            self._floors[index : index + 1] = floors[: len(parts)]
            self._floors[0] = 0


def _within(events: Array, low: int, high: int) -> Array:
    return events[events.searchsorted(low) : events.searchsorted(high)]


def _split(events: Array) -> list[Array]:
    """Equal events stay in one chunk, so each event has one place."""
    if len(events) < 2 * CHUNK:
        return [events]
    cuts = np.unique(events.searchsorted(events[CHUNK:-1:CHUNK]))
    return [part.copy() for part in np.split(events, cuts[cuts > 0])]


@kernel
def _tally(links_by_day: Array, events: Array, sign: int) -> int:
    """Count events into their days, or out of them. Returns the change in `Timeline._days`."""
    change = 0
    for event in events:
        day = (event >> _TICK_SHIFT) // (DAY // TICK)
        change -= min(links_by_day[day], FULL_DAY_LINKS)
        links_by_day[day] += sign
        change += min(links_by_day[day], FULL_DAY_LINKS)
    return change


@kernel
def _reach_of_users(events: Array, seen: Array, lacking: int) -> tuple[int, int]:
    """Go back until `lacking` more users are seen. Returns how far, and how many still lack."""
    reach = 0
    while lacking and reach < len(events):
        reach += 1
        user = events[-reach] >> ITEM_BITS & _USER_MASK
        lacking -= not seen[user]
        seen[user] = True
    return reach, lacking
