"""The user–item graph: one writer, and snapshots that never change."""

from __future__ import annotations

import threading
from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array
from heatlink.graph.rows import MIN_ARENA, Rows, RowStore


class Snapshot(NamedTuple):
    users: Rows
    items: Rows
    links: int
    revision: int
    """Rises with every change to the links, and only then."""

    def pairs(self) -> tuple[Array, Array]:
        """Every link's user and item, grouped by user."""
        degrees = self.users.degrees.astype(np.int64)
        offsets = self.users.spans[:, 0] - (np.cumsum(degrees) - degrees)
        users = np.repeat(np.arange(len(degrees), dtype=np.uint32), degrees)
        return users, self.users.cells[np.repeat(offsets, degrees) + np.arange(self.links)]


class Graph:
    """Nodes are numbered from 0. Callers add only absent links and remove only present ones."""

    def __init__(self, shape: tuple[int, int], users: Array, items: Array) -> None:
        self.lock = threading.RLock()
        self._sides = [
            RowStore.of_links(shape[0], users, items),
            RowStore.of_links(shape[1], items, users),
        ]
        self._publish(len(users), 0)

    def add(self, shape: tuple[int, int], users: Array, items: Array) -> None:
        """Grow to `shape`, and add links."""
        with self.lock:
            self._sides[0].add(shape[0], users, items)
            self._sides[1].add(shape[1], items, users)
            self._publish(self.snapshot.links + len(users), self.snapshot.revision + 1)

    def remove(self, users: Array, items: Array) -> None:
        with self.lock:
            before = self.snapshot
            self._sides[0].remove(len(before.users.spans), users, items)
            self._sides[1].remove(len(before.items.spans), items, users)
            self._publish(before.links - len(users), before.revision + 1)

    @property
    def nbytes(self) -> int:
        # Per node: two buffers of spans, and its room.
        return sum(4 * side.used + 20 * len(side.rows.spans) for side in self._sides)

    @property
    def is_fragmented(self) -> bool:
        """Whether gaps fill more than a third of the arenas."""
        return sum(side.used for side in self._sides) > 3 * self.snapshot.links + MIN_ARENA

    def compact(self) -> None:
        """Repack both sides. Reads never wait; writes wait only for the rows they changed."""
        for side in range(2):
            with self.lock:
                copied = self._sides[side].rows
            packed = RowStore.packed(copied)
            with self.lock:
                packed.catch_up(copied, self._sides[side].rows)
                self._sides[side] = packed
                self._publish(self.snapshot.links, self.snapshot.revision)

    def _publish(self, links: int, revision: int) -> None:
        self.snapshot = Snapshot(self._sides[0].rows, self._sides[1].rows, links, revision)


def as_keys(values: object) -> Array:
    """Node numbers in the one array type that the kernels are compiled for."""
    return np.array(values, np.uint32, order="C")


NO_KEYS = as_keys([])
