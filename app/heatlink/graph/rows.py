"""One side of the adjacency: each node's neighbours, as a span of one append-only arena.

A cell that a reader can see is never written again. An add fills the room behind a row; a full
row, or one that loses a neighbour, moves to the arena's end. Compaction drops what is left behind.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array, kernel
from heatlink.graph.links import paired
from heatlink.graph.versioned import VersionedArray

MIN_ARENA = 1 << 16


class Rows(NamedTuple):
    """One version of the rows. `spans[node]` is (start in `cells`, degree); rows are unordered."""

    spans: Array
    cells: Array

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

    def __init__(self, degrees: Array) -> None:
        """Empty rows with room for `degrees` neighbours and a few more."""
        self._room = (degrees + degrees // 16).astype(np.uint32)
        ends = np.cumsum(self._room, dtype=np.int64)
        spans = np.zeros((len(degrees), 2), np.uint32)
        spans[:, 0] = ends - self._room
        self._spans = VersionedArray(spans)
        self.used = int(ends[-1]) if len(ends) else 0
        # Pages cost no memory until they are written.
        self._cells = np.empty(3 * self.used + MIN_ARENA, np.uint32)

    @classmethod
    def of_links(cls, size: int, nodes: Array, neighbours: Array) -> RowStore:
        store = cls(_count(nodes, size))
        _append(*store.rows, store._room, store.used, nodes, neighbours)
        return store

    @classmethod
    def packed(cls, rows: Rows) -> RowStore:
        """A copy without gaps. It only reads `rows`, so writes may go on meanwhile."""
        store = cls(rows.degrees)
        _copy(*rows, *store.rows)
        return store

    @property
    def rows(self) -> Rows:
        return Rows(self._spans.current, self._cells)

    def add(self, size: int, nodes: Array, neighbours: Array) -> None:
        spans = self._edit(size, nodes)
        while True:
            done, self.used = _append(spans, self._cells, self._room, self.used, nodes, neighbours)
            if done == len(nodes):
                return
            nodes, neighbours = nodes[done:], neighbours[done:]
            self._grow()

    def remove(self, size: int, nodes: Array, neighbours: Array) -> None:
        spans = self._edit(size, nodes)
        pairs = np.sort(paired(nodes, neighbours))
        while True:
            done, self.used = _remove(spans, self._cells, self._room, self.used, pairs)
            if done == len(pairs):
                return
            pairs = pairs[done:]
            self._grow()

    def catch_up(self, copied: Rows, latest: Rows) -> None:
        """Bring a packed copy of `copied` up to `latest`, a later version in the same arena."""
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
        _copy(latest.spans[nodes], latest.cells, moved, self._cells)
        spans[nodes], self._room[nodes] = moved, degrees
        self.used += int(degrees.sum())

    def _edit(self, size: int, nodes: Array) -> Array:
        if size > len(self._room):
            self._room = np.pad(self._room, (0, size + size // 4 - len(self._room)))
        return self._spans.edit(size, nodes)

    def _grow(self) -> None:
        cells = np.empty(2 * len(self._cells), np.uint32)
        cells[: self.used] = self._cells[: self.used]
        self._cells = cells


@kernel
def _count(nodes: Array, size: int) -> Array:
    """`np.bincount` without its 64-bit copy of the input."""
    degrees = np.zeros(size, np.uint32)
    for node in nodes:
        degrees[node] += 1
    return degrees


@kernel
def _copy_cells(source: Array, target: Array) -> None:
    for position in range(len(source)):
        target[position] = source[position]


@kernel
def _copy(spans: Array, cells: Array, target_spans: Array, target_cells: Array) -> None:
    for node in range(len(spans)):
        start, degree = spans[node, 0], spans[node, 1]
        _copy_cells(cells[start : start + degree], target_cells[target_spans[node, 0] :])
        target_spans[node, 1] = degree


@kernel
def _append(
    spans: Array, cells: Array, room: Array, used: int, nodes: Array, neighbours: Array
) -> tuple[int, int]:
    """Returns how many links fitted in the arena, and its new fill."""
    for position in range(len(nodes)):
        node = nodes[position]
        start, degree = np.int64(spans[node, 0]), np.int64(spans[node, 1])
        if degree == room[node]:
            wanted = degree + degree // 2 + 2
            if used + wanted > len(cells):
                return position, used
            _copy_cells(cells[start : start + degree], cells[used:])
            start = np.int64(used)
            spans[node, 0], room[node] = start, wanted
            used += int(wanted)
        cells[start + degree] = neighbours[position]
        spans[node, 1] = degree + 1
    return len(nodes), used


@kernel
def _remove(spans: Array, cells: Array, room: Array, used: int, pairs: Array) -> tuple[int, int]:
    """Remove sorted `node << 32 | neighbour` pairs. Returns as `_append` does."""
    first = 0
    while first < len(pairs):
        node = pairs[first] >> 32
        last = first + np.searchsorted(pairs[first:], (node + 1) << 32)
        start, degree = np.int64(spans[node, 0]), np.int64(spans[node, 1])
        if used + degree > len(cells):
            return first, used
        row = cells[used : used + degree]
        _copy_cells(cells[start : start + degree], row)
        gone = pairs[first:last]
        lowest, spread = np.uint32(gone[0]), np.uint32(gone[-1] - gone[0])
        size = len(row)
        for position in range(len(row) - 1, -1, -1):
            if np.uint32(row[position] - lowest) <= spread:
                pair = node << 32 | np.int64(row[position])
                if gone[np.searchsorted(gone, pair)] == pair:
                    size -= 1
                    row[position] = row[size]
                    if size == degree - len(gone):
                        break
        spans[node, 0], spans[node, 1], room[node] = used, size, degree
        used += int(degree)
        first = int(last)
    return first, used
