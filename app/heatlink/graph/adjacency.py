"""The user–item graph: one writer, and snapshots that never change."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array
from heatlink.graph.arena import Batch
from heatlink.graph.rows import MIN_ARENA, Rows, RowStore

MAX_CELLS_PER_LINK = 2.6  # two that hold it, and the rest in gaps


class Snapshot(NamedTuple):
    users: Rows
    items: Rows
    links: int
    revision: int
    """Rises whenever a link comes or goes, and only then."""
    arena: int
    """While this stays the same, a span of `users` never stands for other cells than before."""

    def pairs(self) -> tuple[Array, Array]:
        """Every link's user and item, grouped by user."""
        degrees = self.users.degrees.astype(np.int64)
        offsets = self.users.spans[:, 0] - (np.cumsum(degrees) - degrees)
        users = np.repeat(np.arange(len(degrees), dtype=np.uint32), degrees)
        return users, self.users.cells[np.repeat(offsets, degrees) + np.arange(self.links)]


class Graph:
    """Nodes are numbered from 0. Callers add only absent links, and remove only present ones.

    Times are those of `Links.seconds`. Links that are given none all have the earliest.
    """

    def __init__(
        self, shape: tuple[int, int], users: Array, items: Array, seconds: Array | None = None
    ) -> None:
        self.lock = threading.RLock()
        with ThreadPoolExecutor() as pool:
            self._sides = list(pool.map(RowStore.of_links, shape, _by_side(users, items, seconds)))
        self._publish(len(users), 0)

    def add(
        self, shape: tuple[int, int], users: Array, items: Array, seconds: Array | None = None
    ) -> None:
        """Grow to `shape`, and add links."""
        with self.lock:
            self._add(shape, users, items, seconds)
            self._publish(self.snapshot.links + len(users), self.snapshot.revision + 1)

    def remove(self, users: Array, items: Array) -> None:
        with self.lock:
            self._remove(users, items)
            self._publish(self.snapshot.links - len(users), self.snapshot.revision + 1)

    def retime(self, users: Array, items: Array, seconds: Array) -> None:
        with self.lock:
            before = self.snapshot
            self._remove(users, items)
            self._add((len(before.users.spans), len(before.items.spans)), users, items, seconds)
            self._publish(before.links, before.revision)

    @property
    def nbytes(self) -> int:
        # Per node: two buffers of spans, and its room.
        return sum(8 * side.used + 20 * len(side.rows.spans) for side in self._sides)

    @property
    def is_fragmented(self) -> bool:
        used = sum(side.used for side in self._sides)
        return used > MAX_CELLS_PER_LINK * self.snapshot.links + MIN_ARENA

    def compact(self) -> None:
        """Repack both sides. Reads never wait; writes wait only for the rows they changed."""
        for side in range(2):
            with self.lock:
                store, copied = self._sides[side], self._sides[side].rows
            packed = RowStore.packed(copied)
            with self.lock:
                if self._sides[side] is store:  # or else a large write has repacked it meanwhile
                    packed.catch_up(copied, store.rows)
                    self._sides[side] = packed
                    self._publish(self.snapshot.links, self.snapshot.revision)

    def _add(
        self, shape: tuple[int, int], users: Array, items: Array, seconds: Array | None
    ) -> None:
        for side, links in enumerate(_by_side(users, items, seconds)):
            self._sides[side] = self._sides[side].with_links(shape[side], links)

    def _remove(self, users: Array, items: Array) -> None:
        self._sides[0].remove(users, items)
        self._sides[1].remove(items, users)

    def _publish(self, links: int, revision: int) -> None:
        users, items = self._sides
        self.snapshot = Snapshot(users.rows, items.rows, links, revision, users.number)


def _by_side(users: Array, items: Array, seconds: Array | None) -> tuple[Batch, Batch]:
    seconds = np.zeros_like(users) if seconds is None else seconds
    return Batch(users, items, seconds), Batch(items, users, seconds)


def as_keys(values: object) -> Array:
    """Node numbers in the one array type that the kernels are compiled for."""
    return np.array(values, np.uint32, order="C")


NO_KEYS = as_keys([])
