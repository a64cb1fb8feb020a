"""Looking at a result: what each factor covers, the wrong and the unknown cells, and a picture."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array
from heatlink.factorization.bits import BitMatrix, Factors, count, unpack

PICTURE_SIDE, SAMPLED_CELLS = 1200, 1 << 23
ZERO, COVERED, MISSED, EXTRA, UNKNOWN = range(5)
# Blue and orange stay apart for colour-blind readers.
COLOURS = np.array(
    [(255, 255, 255), (51, 65, 85), (234, 88, 12), (56, 160, 240), (215, 219, 224)], np.uint8
)


def _product(factors: Factors, held: Array) -> Array:
    """Packed rows of W ∘ H, given which factors hold each."""
    product = np.zeros((held.shape[1], factors.columns.shape[1]), np.uint64)
    for rows, columns in zip(held, factors.columns, strict=True):
        product[rows] |= columns
    return product


def wrong_cells(matrix: BitMatrix, factors: Factors) -> Array:
    """Rows of (row, column, the matrix's own value)."""
    return np.concatenate([np.empty((0, 3), np.int32), *_wrong_cells(matrix, factors)])


def _wrong_cells(matrix: BitMatrix, factors: Factors) -> Iterator[Array]:
    ones, unknown = matrix.rows
    for start in range(0, len(ones), 256):
        strip = slice(start, start + 256)
        held = unpack(np.ascontiguousarray(factors.rows[:, start // 64 :][:, :4]), len(ones[strip]))
        wrong = _product(factors, held) ^ ones[strip]
        if len(unknown):
            wrong &= ~unknown[strip]
        yield _cells(wrong, ones[strip], start)


def _cells(chosen: Array, values: Array, first_row: int = 0) -> Array:
    """Rows of (row, column, value), from packed lines."""
    rows, places = np.nonzero(chosen)
    entries, bits = np.nonzero(unpack(chosen[rows, places][:, None], 64))
    rows, places = rows[entries], places[entries]
    found = (values[rows, places] >> bits.astype(np.uint64) & np.uint64(1)).astype(np.int64)
    return np.column_stack((rows + first_row, 64 * places + bits, found)).astype(np.int32)


def predictions(factors: Factors, unknown: Array) -> Array:
    """Rows of (row, column, the factors' value), for the cells that are set in packed rows."""
    return _cells(unknown, _product(factors, unpack(factors.rows, len(unknown))))


class Shares(NamedTuple):
    covered: Array
    alone: Array
    """By factor, the ones that it covers, and those that only it covers."""
    total: int
    marks: Array
    """Factors × columns: how much oftener a factor's rows have a column than all rows do."""


def shares(factors: Factors, shape: Sequence[int], errors: Array, unknown: Array) -> Shares:
    held = unpack(factors.rows, shape[0])
    once, twice = np.zeros((2, shape[0], factors.columns.shape[1]), np.uint64)
    for rows, columns in zip(held, factors.columns, strict=True):
        twice[rows] |= once[rows] & columns
        once[rows] |= columns
    ones, (wrong_rows, wrong_columns) = once & ~unknown if len(unknown) else once, errors.T[:2]
    bits = np.uint64(1) << (wrong_columns & 63).astype(np.uint64)
    np.bitwise_xor.at(ones, (wrong_rows, wrong_columns >> 6), bits)

    def density(lines: Array) -> Array:
        sample = lines[:: len(lines) * shape[1] // SAMPLED_CELLS + 1]
        return np.asarray(unpack(sample.copy(), shape[1]).sum(axis=0) / max(len(sample), 1))

    (covered, alone), usual = np.zeros((2, factors.rank), int), density(ones)
    marks = np.zeros((factors.rank, shape[1]), np.float32)
    for factor, (rows, columns) in enumerate(zip(held, factors.columns, strict=True)):
        own = ones[rows] & columns
        covered[factor], alone[factor] = count(own), count(own & ~twice[rows])
        marks[factor] = density(own) - usual
    return Shares(covered, alone, count(ones), marks)


def picture(matrix: BitMatrix, factors: Factors) -> Array:
    """Colour numbers, with rows and columns ordered by factor. A long side is sampled evenly."""
    held = [unpack(side, size) for side, size in zip(factors, matrix.shape, strict=True)]
    rows, columns = (_shown(side) for side in held)
    width = matrix.shape[1]

    def cells(packed: Array) -> Array:
        return np.array([unpack(line, width)[columns] for line in packed])

    ones, covered = cells(matrix.rows.ones[rows]), cells(_product(factors, held[0][:, rows]))
    shades = np.select([ones & covered, ones, covered], [COVERED, MISSED, EXTRA], ZERO)
    if len(matrix.rows.unknown):
        shades[cells(matrix.rows.unknown[rows])] = UNKNOWN
    return shades.astype(np.uint8)


def _shown(held: Array) -> Array:
    """Lines in Gray-code order of their factors, which keeps like ones together."""
    order = (
        np.lexsort(~np.logical_xor.accumulate(held)[::-1])
        if len(held)
        else np.arange(held.shape[1])
    )
    inside = held[:, order].any(axis=0)
    order = np.concatenate((order[inside], order[~inside]))
    # In a large sparse matrix, the lines that no factor holds would crowd out the others.
    order = order[: max(PICTURE_SIDE, int(1.1 * inside.sum()))] if inside.any() else order
    return np.asarray(
        order[np.linspace(0, len(order) - 1, min(len(order), PICTURE_SIDE)).round().astype(int)]
    )
