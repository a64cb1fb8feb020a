"""Binary matrices and their factors, 64 cells to a word."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array

REWARD = 1000
"""What covering a one is worth. Prices are integers, so that every comparison is exact."""


def words(size: int) -> int:
    return -(-size // 64)


def pack(cells: Array) -> Array:
    """Booleans along the last axis, as uint64 words."""
    packed = np.zeros((*cells.shape[:-1], 8 * words(cells.shape[-1])), np.uint8)
    packed[..., : -(-cells.shape[-1] // 8)] = np.packbits(cells, axis=-1, bitorder="little")
    return packed.view(np.uint64)


def unpack(packed: Array, size: int) -> Array:
    bits = np.unpackbits(packed.view(np.uint8), axis=-1, count=size, bitorder="little")
    return bits.view(bool)


def transpose(packed: Array, length: int) -> Array:
    """Lines of `length` cells, turned a strip at a time."""
    strips = [
        pack(unpack(packed[start : start + 1024], length).T)
        for start in range(0, len(packed), 1024)
    ]
    return np.ascontiguousarray(np.concatenate(strips, axis=1))


def count(packed: Array) -> int:
    return int(np.bitwise_count(packed).sum())


class Lines(NamedTuple):
    """A matrix's rows, or its columns."""

    ones: Array
    unknown: Array
    """Has no lines at all where every cell is known."""


class BitMatrix(NamedTuple):
    rows: Lines
    columns: Lines

    @classmethod
    def of_cells(cls, ones: Array, unknown: Array | None = None) -> BitMatrix:
        def lines(ones: Array, unknown: Array | None) -> Lines:
            return Lines(pack(ones), pack(ones[:0] if unknown is None else unknown))

        if unknown is None or not unknown.any():
            return cls(lines(ones, None), lines(ones.T, None))
        return cls(lines(ones, unknown), lines(ones.T, unknown.T))

    @classmethod
    def of_pairs(cls, shape: tuple[int, int], rows: Array, columns: Array) -> BitMatrix:
        def lines(count: int, length: int, line: Array, place: Array) -> Lines:
            ones = np.zeros((count, words(length)), np.uint64)
            np.bitwise_or.at(
                ones, (line, place >> 6), np.uint64(1) << (place & 63).astype(np.uint64)
            )
            return Lines(ones, ones[:0].copy())

        return cls(lines(*shape, rows, columns), lines(shape[1], shape[0], columns, rows))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows.ones), len(self.columns.ones)

    @property
    def transposed(self) -> BitMatrix:
        return BitMatrix(self.columns, self.rows)


class Factors(NamedTuple):
    """Factor f covers the cells where `rows[f]` and `columns[f]` meet: Wᵀ and H, packed."""

    rows: Array
    columns: Array

    @classmethod
    def empty(cls, matrix: BitMatrix, rank: int) -> Factors:
        return cls(*(np.zeros((rank, words(size)), np.uint64) for size in matrix.shape))

    @classmethod
    def of_columns(cls, matrix: BitMatrix, lists: Sequence[Sequence[int]]) -> Factors:
        """With no rows."""
        columns = np.zeros((len(lists), matrix.shape[1]), bool)
        for factor, indices in enumerate(lists):
            columns[factor, indices] = True
        return cls(cls.empty(matrix, len(lists)).rows, pack(columns))

    @property
    def rank(self) -> int:
        return len(self.rows)

    @property
    def transposed(self) -> Factors:
        return Factors(self.columns, self.rows)

    def take(self, chosen: Array | slice) -> Factors:
        return Factors(self.rows[chosen].copy(), self.columns[chosen].copy())

    def joined(self, other: Factors) -> Factors:
        return Factors(*map(np.concatenate, zip(self, other, strict=True)))

    @property
    def sizes(self) -> tuple[Array, Array]:
        """How many rows, and how many columns, each factor has."""
        rows, columns = (np.bitwise_count(side).sum(axis=1, dtype=np.int64) for side in self)
        return rows, columns

    def by_area(self) -> Factors:
        """Largest first, without the empty ones."""
        areas = np.multiply(*self.sizes)
        return self.take(np.argsort(-areas, kind="stable")[: np.count_nonzero(areas)])

    def padded(self, rank: int) -> Factors:
        """A copy with empty factors added."""
        return Factors(*(np.pad(side, ((0, rank - self.rank), (0, 0))) for side in self))


class Prices(NamedTuple):
    reward: int
    penalty: int
    """What covering a zero costs."""
    sparse: bool
    """Whether it pays to find the lines that a factor touches before visiting them."""

    @classmethod
    def of(cls, matrix: BitMatrix, false_positive_weight: float | None) -> Prices:
        """With no weight, one false positive costs more than all the ones are worth."""
        ones, (height, width) = count(matrix.rows.ones), matrix.shape
        sparse = 30 * ones < height * width
        if false_positive_weight is None:
            return cls(1, ones + 1, sparse)
        return cls(REWARD, round(REWARD * false_positive_weight), sparse)
