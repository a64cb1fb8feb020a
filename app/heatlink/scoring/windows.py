"""Windows that the ordered walk has read, kept for the next list that visits them.

A window is the part of one user's history around one link. Finding it, and numbering its moments,
takes three times as long as adding its heat. A kept one is tagged with all that it was made from,
so a write need not tell anybody: the tag no longer matches, and the window is read again.
"""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from heatlink.arrays import Array, uncounted
from heatlink.graph.adjacency import Snapshot
from heatlink.scoring.formula import ORDERED, Formula
from heatlink.scoring.query import new_stamp

MIN_DEGREE = 8  # a rarer item is too seldom a source to be worth the room
PATIENCE_SECONDS = 1.0  # for which a table is left unused before it makes way for another width
NOT_KEPT = -1
TAG = np.dtype(
    [
        ("span", np.int64),  # the user's row, whose cells never change within an arena
        ("arena", np.uint32),
        ("second", np.uint32),
        *((size, np.uint16) for size in ("links", "not_later", "moment")),
    ],
    align=True,
)


class Windows(NamedTuple):
    """A table for one thread at a time. An item's visits go round a ring of its entries.

    Rings are handed out in turn, and from the start again once the table is full.
    """

    tags: Array
    words: Array
    """Entries × links: each link's item, above the `place_bits` that hold its place."""
    rings: Array
    """By item: `taken` as it was when the item got its ring, and the ring's size."""
    taken: Array
    """One number: how many entries have ever been handed out."""
    window: int
    stamp: int
    arena: int = 0
    """That of the graph which is being read."""

    @classmethod
    def blank(cls, entries: int, items: int, window: int) -> Windows:
        """Its pages cost no memory until they are written."""
        tags, words = np.zeros(entries, TAG), np.zeros((entries, _width(window)), np.uint32)
        rings, taken = np.zeros((items, 2), np.int64), np.zeros(1, np.int64)
        return cls(tags, words, rings, taken, window, new_stamp())


@register_jitable
def place_bits(window: int) -> int:
    """A place is twice a link's distance from the beginning of its window."""
    return math.frexp(4.0 * window)[1]


def _width(window: int) -> int:
    """Large moments make a few windows wider still. Those are not kept."""
    return 5 * window // 2 + 3


def _entry_bytes(window: int) -> int:
    return TAG.itemsize + 4 * _width(window)


NO_WINDOWS = Windows.blank(0, 0, 0)
_NO_LOAN = nullcontext(NO_WINDOWS)


@uncounted
def ring_of(kept: Windows, item: Any, degree: int, most_visits: int) -> tuple[int, int]:
    """The first entry of an item's ring and its size; or NOT_KEPT."""
    capacity, size = len(kept.tags), min(degree + degree // 4, most_visits)
    if degree < MIN_DEGREE or item >= len(kept.rings) or size > capacity:
        return NOT_KEPT, 0
    ring, taken = kept.rings[item], kept.taken[0]
    if ring[1] < min(degree, most_visits) or taken - ring[0] > capacity:
        left = capacity - taken % capacity
        ring[0], ring[1] = taken + (left if size > left else 0), size
        kept.taken[0] = ring[0] + size
    return ring[0] % capacity, ring[1]


class WindowStore:
    """A graph's tables. A thread that finds none free reads every window anew."""

    def __init__(self) -> None:
        self.wanted_bytes = 0
        self._budget, self._threads = 0, 1
        self._free: list[Windows] = []
        self._lent: dict[int, Windows] = {}
        self._used_at = -math.inf
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        with self._lock:
            tables = [*self._free, *self._lent.values()]
        return sum(min(int(t.taken[0]), len(t.tags)) * _entry_bytes(t.window) for t in tables)

    def has_dropped(self, stamp: int) -> bool:
        with self._lock:
            return all(t.stamp != stamp for t in (NO_WINDOWS, *self._free, *self._lent.values()))

    def allow(self, budget: int, threads: int = 1, idle_seconds: float = math.inf) -> bool:
        """Share `budget` bytes among so many threads. Returns whether any table was dropped."""
        with self._lock:
            self._budget, self._threads, before = budget, threads, len(self._free)
            if time.monotonic() > self._used_at + idle_seconds and not self._lent:
                self.wanted_bytes, self._free = 0, []
            self._free = [t for t in self._free if len(t.tags) <= self._room_for(t.window)]
            return len(self._free) < before

    def lending(self, graph: Snapshot, formula: Formula) -> AbstractContextManager[Windows]:
        return self._lending(graph, formula) if formula.kind == ORDERED else _NO_LOAN

    @contextmanager
    def _lending(self, graph: Snapshot, formula: Formula) -> Iterator[Windows]:
        with self._lock:
            table = self._take(graph, formula)
            if table is not NO_WINDOWS:
                self._lent[table.stamp] = table
        try:
            yield table
        finally:
            if table is not NO_WINDOWS:
                with self._lock:
                    self._free.append(self._lent.pop(table.stamp))

    def _take(self, graph: Snapshot, formula: Formula) -> Windows:
        now, items, window = time.monotonic(), len(graph.items.spans), formula.window
        if self._free and self._free[-1].window != window:
            if now < self._used_at + PATIENCE_SECONDS:
                return NO_WINDOWS
            self._free.clear()
        if len(self._lent) >= self._threads or items << place_bits(window) > 1 << 32:
            return NO_WINDOWS
        table = self._free.pop() if self._free else NO_WINDOWS
        wanted = max(min(graph.links, items * formula.latest_users) * 3 // 2, len(table.tags))
        self._used_at, self.wanted_bytes = now, wanted * _entry_bytes(window)
        entries = min(wanted, self._room_for(window))
        is_outgrown = entries > 3 * len(table.tags) // 2 or items > len(table.rings)
        return Windows.blank(entries, 3 * items // 2, window) if entries and is_outgrown else table

    def _room_for(self, window: int) -> int:
        return self._budget // self._threads // _entry_bytes(window)
