"""The cached rows as the kernels take them, and the working space that a query needs for them."""

import threading
from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array
from heatlink.scoring.query import new_stamp

SPAN = 16  # cells under one peak
CHUNK = 512  # slots that are bounded, or ruled out, together


class Costs(NamedTuple):
    """In links visited, as the graph was when the rows were planned."""

    walks: Array
    """By row: a walk from its item."""
    whole_walk: int
    """The most that a walk from any number of items costs."""
    query: int
    """Using rows at all."""


class Cached(NamedTuple):
    """Dense rows of C = Aᵀ·diag(1/k)·A, and the corrections that bring them to one snapshot.

    An item's slot is its column and, for the leading ones, its row. Every row is held as one-byte
    upper bounds, and the first rows exactly too.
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
    correction_starts: Array
    correction_slots: Array
    """Each user whose change is not yet folded in gives two corrections: take 1/k off between any
    two of their former items, and add 1/k between any two of their present ones."""
    first_unfolded: Array
    """For each such user: the rows from this one on lack the change."""

    @classmethod
    def blank(cls, items: Array, scales: Array, costs: Costs, exact_rows: int, rows: int) -> Cached:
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
            correction_starts=np.zeros(1, np.int64),
            correction_slots=np.zeros(0, np.uint32),
            first_unfolded=np.zeros(0, np.int64),
        )


def _aligned_zeros(rows: int, width: int) -> Array:
    """Bytes that start on a cache line, so that no vector load straddles two."""
    buffer = np.zeros(rows * width + 64, np.uint8)
    return buffer[-buffer.ctypes.data % 64 :][: rows * width].reshape(rows, width)


NO_CACHE = Cached.blank(
    np.zeros(0, np.uint32), np.zeros(0, np.float32), Costs(np.zeros(0), 0, 0), 0, 0
)


class Reader(NamedTuple):
    """Cached rows, with one thread's arrays by slot. The first three are zero between calls."""

    cached: Cached
    marks: Array
    extra: Array
    """At least the heat that the rows do not hold."""
    chunk_extra: Array
    biases: Array
    chunk_biases: Array
    """At least the highest in each chunk."""
    biases_key: Array
    """What they hold for: the key of the biases by item, and the rows' stamp."""


_local = threading.local()


def reader_for(cached: Cached) -> Reader:
    reader: Reader | None = getattr(_local, "reader", None)
    if reader is None or len(reader.marks) < len(cached.items) + CHUNK:
        width = len(cached.items) + CHUNK
        _local.reader = reader = Reader(
            NO_CACHE,  # so that no thread keeps dropped rows alive
            marks=np.zeros(width),
            extra=np.zeros(width, np.float32),
            chunk_extra=np.zeros(width // CHUNK, np.float32),
            biases=np.zeros(width, np.int16),
            chunk_biases=np.zeros(width // CHUNK, np.int16),
            biases_key=np.full(5, np.nan),
        )
    return reader._replace(cached=cached)
