"""One side of the adjacency: each node's links in order of time, as a span of one arena.

A cell that a reader can see is never written again. A row's newest link fills the room behind it. A
row that is full, gets a late link or loses one moves to the arena's end, and compaction drops what
is left behind.
"""

import itertools
from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array
from heatlink.graph import arena
from heatlink.graph.links import paired
from heatlink.graph.versioned import VersionedArray

MIN_ARENA = 1 << 16
BULK = 1000  # links in one write, from which it is worth asking how many rows they would move
NO_SECONDS = np.zeros(0, np.uint32)


class Rows(NamedTuple):
    """One version of the rows. `spans[node]` is (start in `cells`, degree)."""

    spans: Array
    cells: Array
    """Neighbours, oldest first, and by key within a second."""
    seconds: Array = NO_SECONDS
    """Each cell's time. Rows that are mere sets of items have none."""

    @property
    def degrees(self) -> Array:
        return self.spans[:, 1]

    @classmethod
    def single(cls, cells: Array) -> Rows:
        return cls(np.array([(0, len(cells))], np.uint32), cells)

    def of(self, node: int) -> Array:
        if node >= len(self.spans):
            return self.cells[:0]
        start, degree = self.spans[node].tolist()
        return self.cells[start : start + degree]


class RowStore:
    """The writer's side of `Rows`."""

    _numbers = itertools.count()

    def __init__(self, degrees: Array) -> None:
        """Empty rows with room for `degrees` neighbours and a few more."""
        self.number = next(self._numbers)
        self._room = (degrees + degrees // 16).astype(np.uint32)
        ends = np.cumsum(self._room, dtype=np.int64)
        spans = np.zeros((len(degrees), 2), np.uint32)
        spans[:, 0] = ends - self._room
        self._spans = VersionedArray(spans)
        self.used = int(ends[-1]) if len(ends) else 0
        # Pages cost no memory until they are written.
        self._cells, self._seconds = np.empty((2, 3 * self.used + MIN_ARENA), np.uint32)

    @classmethod
    def of_links(cls, size: int, links: arena.Batch, beside: Rows | None = None) -> RowStore:
        """Rows without gaps, of some links and those `beside` them."""
        degrees = arena.count(links.nodes, size)
        if beside:
            degrees[: len(beside.spans)] += beside.degrees
        store = cls(degrees)
        if beside:
            arena.copy_rows(beside, store.rows)
        arena.append(store.rows, store._room, store.used, 0, links)
        arena.put_in_order(store.rows, np.arange(size, dtype=np.uint32), 0)
        return store

    @classmethod
    def packed(cls, rows: Rows) -> RowStore:
        """A copy without gaps. It only reads `rows`, so writes may go on meanwhile."""
        store = cls(rows.degrees)
        arena.copy_rows(rows, store.rows)
        return store

    @property
    def rows(self) -> Rows:
        return Rows(self._spans.current, self._cells, self._seconds)

    def with_links(self, size: int, links: arena.Batch) -> RowStore:
        """This store; or a new one, if the links would move so many rows that it is cheaper."""
        if len(links.nodes) >= BULK and 3 * arena.cells_moved_by(self.rows, links) > self.used:
            return self.of_links(size, links, beside=self.rows)
        self._edit(size, links.nodes)
        unseen, rest = self.used, links
        while True:
            done, self.used = arena.append(self.rows, self._room, self.used, unseen, rest)
            if done == len(rest.nodes):
                break
            rest = arena.Batch(*(column[done:] for column in rest))
            self._grow()
        if self.used > unseen:
            arena.put_in_order(self.rows, np.unique(links.nodes), unseen)
        return self

    def remove(self, nodes: Array, neighbours: Array) -> None:
        self._edit(len(self._spans.current), nodes)
        pairs = np.sort(paired(nodes, neighbours))
        while True:
            done, self.used = arena.remove(self.rows, self._room, self.used, pairs)
            if done == len(pairs):
                return
            pairs = pairs[done:]
            self._grow()

    def catch_up(self, copied: Rows, latest: Rows) -> None:
        """Bring a packed copy of `copied` up to `latest`, a later version of the same store."""
        size = len(latest.spans)
        differs = np.ones(size, bool)
        known = len(copied.spans)
        differs[:known] = (copied.spans.view(np.uint64) != latest.spans[:known].view(np.uint64))[
            :, 0
        ]
        nodes = np.flatnonzero(differs)
        degrees = latest.degrees[nodes]
        spans = self._edit(size, nodes)
        while self.used + int(degrees.sum()) > len(self._cells):
            self._grow()
        moved = np.zeros((len(nodes), 2), np.uint32)
        moved[:, 0] = self.used + np.cumsum(degrees) - degrees
        arena.copy_rows(latest._replace(spans=latest.spans[nodes]), self.rows._replace(spans=moved))
        spans[nodes], self._room[nodes] = moved, degrees
        self.used += int(degrees.sum())

    def _edit(self, size: int, nodes: Array) -> Array:
        if size > len(self._room):
            self._room = np.pad(self._room, (0, size + size // 4 - len(self._room)))
        return self._spans.edit(size, nodes)

    def _grow(self) -> None:
        grown = np.empty((2, 2 * len(self._cells)), np.uint32)
        for row, values in zip(grown, (self._cells, self._seconds), strict=True):
            row[: self.used] = values[: self.used]
        self._cells, self._seconds = grown
