"""The arrays that the kernels take, and the scratch space that each thread lends them."""

import itertools
import threading
from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array
from heatlink.graph.adjacency import Snapshot

BLOCK = 64  # ranks under one maximum
SPAN = 16  # cells under one peak
CHUNK = 512  # slots that are bounded, or ruled out, together

new_stamp = itertools.count().__next__
"""A number that no `Cached` or `Candidates` has had as its stamp."""


class Costs(NamedTuple):
    """In links visited, as the graph was when the rows were planned."""

    walks: Array
    """By row: a walk from its item."""
    whole_walk: int
    """The most that a walk from any number of items costs."""
    query: int
    """Using rows at all."""


class Cached(NamedTuple):
    """Dense rows of C = Aᵀ·diag(1/k)·A, and the terms that bring them to one snapshot.

    An item's slot is its column and, for the leading ones, its row. Terms come in pairs: a changed
    user's slots before, and after. The rows from the pair's `first_slots` on lack the change.
    """

    stamp: int
    """Equal stamps promise the same `slots`."""
    slots: Array
    """By item. They follow the degrees as they were when the rows were planned, highest first."""
    items: Array
    """By slot."""
    exact: Array
    """The first rows, in full."""
    cells: Array
    """Bytes, where C[β, α] ≤ cells[β, α] × levels[β] × scales[α]. One more row holds zeros."""
    peaks: Array
    """At least the largest of each SPAN cells."""
    levels: Array
    """Powers of two, or 0 for a row that is not built."""
    diagonals: Array
    """At least C[β, β], which would not fit among the cells."""
    scales: Array
    chunk_scales: Array
    """The largest scale in each chunk."""
    costs: Costs
    term_starts: Array
    term_slots: Array
    first_slots: Array

    @classmethod
    def blank(
        cls, items: Array, scales: Array, costs: Costs, exact_rows: int, rows: int
    ) -> "Cached":
        width, slots = len(items), np.empty_like(items)
        slots[items] = np.arange(width)
        return cls(
            stamp=new_stamp(),
            slots=slots,
            items=items,
            exact=np.zeros((exact_rows, width)),
            cells=_aligned_zeros(rows + 1, width),
            peaks=np.zeros((rows + 1, width // SPAN), np.uint8),
            levels=np.zeros(rows, np.float32),
            diagonals=np.zeros(rows),
            scales=scales,
            chunk_scales=scales.reshape(-1, CHUNK).max(axis=1),
            costs=costs,
            term_starts=np.zeros(1, np.int64),
            term_slots=np.zeros(0, np.uint32),
            first_slots=np.zeros(0, np.int64),
        )


def _aligned_zeros(rows: int, width: int) -> Array:
    """Bytes that start on a cache line, so that no vector load straddles two."""
    buffer = np.zeros(rows * width + 64, np.uint8)
    return buffer[-buffer.ctypes.data % 64 :][: rows * width].reshape(rows, width)


NO_CACHE = Cached.blank(
    np.zeros(0, np.uint32), np.zeros(0, np.float32), Costs(np.zeros(0), 0, 0), 0, 0
)


class Candidates(NamedTuple):
    """The items that a list may hold."""

    listable: Array
    stamp: int
    """Equal stamps promise the same `listable`, degrees and recent counts."""
    excluded: Array
    min_degree: int


class Weights(NamedTuple):
    """Each item's share of its rank that no source changes, kept from query to query."""

    values: Array
    key: Array
    """What they hold for: the candidates' stamp and least degree, a, trend, the cache's stamp."""

    @classmethod
    def blank(cls, *shape: int) -> "Weights":
        return cls(np.zeros(shape, np.int16), np.full((*shape[:-1], 5), np.nan))


class Scratch(NamedTuple):
    """`warmth`, `tags`, `heat`, `marks` and both extras are all zero between calls."""

    warmth: Array
    warm: Array
    tags: Array
    heat: Array
    reached: Array
    marks: Array
    extra: Array
    """By slot: at least the heat that the cached rows do not hold."""
    chunk_extra: Array
    ranks: Array
    by_item: Weights
    by_slot: Weights
    chunk_weights: Array


_local = threading.local()


def scratch_for(graph: Snapshot) -> Scratch:
    users, items = len(graph.users.spans), len(graph.items.spans)
    held: Scratch | None = getattr(_local, "scratch", None)
    if held is None or len(held.warm) <= users or len(held.heat) < items + CHUNK:
        users = max(users + users // 4 + 1, len(held.warm) if held else 0)
        items = max(items + items // 4 + CHUNK, len(held.heat) if held else 0)
        _local.scratch = held = Scratch(
            warmth=np.zeros(users),
            warm=np.zeros(users, np.uint32),
            tags=np.zeros(users, np.uint32),
            heat=np.zeros(items),
            reached=np.zeros(items, np.uint32),
            marks=np.zeros(items, np.uint8),
            extra=np.zeros(items, np.float32),
            chunk_extra=np.zeros(items // CHUNK, np.float32),
            ranks=np.zeros(items, np.int16),
            by_item=Weights.blank(items),
            by_slot=Weights.blank(items),
            chunk_weights=np.zeros(items // CHUNK, np.int16),
        )
    return held
