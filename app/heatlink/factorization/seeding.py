"""First factors: the paper's constructive algorithm (CAS), GreConD, or chance."""

import numpy as np

from heatlink.arrays import Array, kernel
from heatlink.factorization import concepts
from heatlink.factorization.bits import BitMatrix, Factors, count, pack

# A sparse matrix has about as many basis vectors as rows, and few of them matter.
MAX_BASIS = 4096
GRECOND_BUDGET = 3_000_000_000  # words read: a second or two


def cas(matrix: BitMatrix, rng: np.random.Generator, most: int = MAX_BASIS) -> Factors:
    """Take rows from the fewest ones to the most. Each uses every basis vector that it contains,
    and what is left of it becomes a new one. Lossless, unless it needs more than `most`."""
    ones = matrix.rows.ones
    order = np.lexsort((rng.random(len(ones)), np.bitwise_count(ones).sum(axis=1)))
    factors = Factors.empty(matrix, min(len(ones), most))
    return factors.take(slice(_construct(ones, order, *factors)))


def cas_of_rank(matrix: BitMatrix, rank: int, rng: np.random.Generator) -> Factors:
    """The `rank` basis vectors that cover the most cells."""
    return cas(matrix, rng).by_area().take(slice(rank)).padded(rank)


def random_factors(matrix: BitMatrix, rank: int, rng: np.random.Generator) -> Factors:
    """Each bit is set with the probability that gives the product the matrix's density."""
    height, width = matrix.shape
    density = count(matrix.rows.ones) / (height * width)
    chance = (1 - (1 - density) ** (1 / rank)) ** 0.5
    return Factors(*(pack(rng.random((rank, size)) < chance) for size in (height, width)))


def allowed_cells(matrix: BitMatrix) -> tuple[Array, Array]:
    """By row and by column, the cells that a factor may cover for free."""
    by_row, by_column = (ones | unknown if len(unknown) else ones for ones, unknown in matrix)
    return by_row, by_column


def grecond(matrix: BitMatrix, rank: int, stop: Array) -> Factors:
    """GreConD's factors, or as many of them as its budget of work allows."""
    found = Factors.empty(matrix, rank)
    concepts.grecond(*allowed_cells(matrix), matrix.rows.ones.copy(), found, GRECOND_BUDGET, stop)
    return found


SEEDINGS = {"cas": cas_of_rank, "random": random_factors}


@kernel
def _construct(ones: Array, order: Array, rows: Array, basis: Array) -> int:
    size, firsts = 0, np.empty(len(basis), np.int64)  # each vector's first non-zero word
    for row in order:
        line, left = ones[row], ones[row].copy()
        bit = np.uint64(1) << np.uint64(row & 63)
        for vector in range(size):
            for place in range(firsts[vector], len(line)):
                if basis[vector, place] & ~line[place]:
                    break
            else:
                rows[vector, row >> 6] |= bit
                for place in range(len(line)):
                    left[place] &= ~basis[vector, place]
        if size < len(basis) and left.any():
            for place in range(len(line) - 1, -1, -1):
                basis[size, place] = left[place]
                if left[place]:
                    firsts[size] = place
            rows[size, row >> 6] |= bit
            size += 1
    return size
