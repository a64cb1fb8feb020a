"""Each item's count of recent links, in a window that ends at the newest link."""

from bisect import bisect_right
from collections.abc import Iterator

import numpy as np

from heatlink.arrays import Array
from heatlink.graph.versioned import VersionedArray
from heatlink.times import EARLIEST, NO_TIME, SECOND

CHUNK = 8192
ITEM_BITS = 30
# An event is `second << ITEM_BITS | item`. 33 bits of seconds reach from 1900 to 2172.
LAST_SECOND = (1 << 33) - 1


def as_events(items: Array, times: Array) -> Array:
    """Links as sorted events, from times in microseconds. Links with no time are left out."""
    timed = times != NO_TIME
    seconds = (times[timed] - EARLIEST) // SECOND
    events: Array = seconds << ITEM_BITS | items[timed]
    events.sort()
    return events


class Timeline:
    """A sorted multiset of events, kept in chunks so that a write moves only one of them."""

    def __init__(self, size: int, events: Array, days: float) -> None:
        self._chunks = _split(events)
        self._floors = [0, *(int(chunk[0]) for chunk in self._chunks[1:])]
        self._cutoff = self._window_start(days)
        recent = np.zeros(size, np.int32)
        for chunk in self._between(self._cutoff, LAST_SECOND << ITEM_BITS | _ITEM_MASK):
            np.add.at(recent, chunk & _ITEM_MASK, np.int32(1))
        self._recent = VersionedArray(recent)

    @property
    def recent(self) -> Array:
        return self._recent.current

    @property
    def nbytes(self) -> int:
        return sum(chunk.nbytes for chunk in self._chunks)

    def update(self, size: int, added: Array, removed: Array, days: float) -> Array:
        """Apply sorted events, then slide the window. Returns the items that gained."""
        self._edit(added, insert=True)
        self._edit(removed, insert=False)
        before, self._cutoff = self._cutoff, self._window_start(days)
        entering = [added[added >= before], *self._between(self._cutoff, before)]
        leaving = [removed[removed >= before], *self._between(before, self._cutoff)]
        gains, losses = np.concatenate(entering) & _ITEM_MASK, np.concatenate(leaving) & _ITEM_MASK
        recent = self._recent.edit(size, np.concatenate((gains, losses)))
        np.add.at(recent, gains, np.int32(1))
        np.add.at(recent, losses, np.int32(-1))
        return np.asarray(gains)

    def _window_start(self, days: float) -> int:
        if not len(self._chunks[-1]):
            return 0
        newest = int(self._chunks[-1][-1]) >> ITEM_BITS
        return max(newest - round(days * 86_400), 0) << ITEM_BITS

    def _between(self, low: int, high: int) -> Iterator[Array]:
        if low < high:
            first = bisect_right(self._floors, low) - 1
            for chunk in self._chunks[first : bisect_right(self._floors, high)]:
                yield chunk[chunk.searchsorted(low) : chunk.searchsorted(high)]

    def _edit(self, events: Array, insert: bool) -> None:
        while len(events):
            index = bisect_right(self._floors, int(events[-1])) - 1
            first = events.searchsorted(self._floors[index])
            events, share = events[:first], events[first:]
            chunk = self._chunks[index]
            if insert:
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


_ITEM_MASK = (1 << ITEM_BITS) - 1


def _split(events: Array) -> list[Array]:
    """Equal events stay in one chunk, so each event has one place."""
    if len(events) < 2 * CHUNK:
        return [events]
    cuts = np.unique(events.searchsorted(events[CHUNK:-1:CHUNK]))
    return [part.copy() for part in np.split(events, cuts[cuts > 0])]
