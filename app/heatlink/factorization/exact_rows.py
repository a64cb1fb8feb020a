"""Annealing H alone, with every row of W optimal at every step. For low ranks and equal prices.

For each row, a bit-sliced counter holds how far each of the 2^rank sets of factors falls short of
the row's best. Flipping one bit of H changes one cell of the row, by one error, in just the sets
that reach that column through no other factor. So the row's best error follows from which sets are
optimal now, without solving the row again.
"""

from typing import Any

import numpy as np

from heatlink.arrays import Array, inner, kernel, uncounted
from heatlink.factorization.bits import BitMatrix, Factors, Prices, pack, unpack

MAX_RANK, MAX_COLUMNS, MAX_WORDS = 12, 255, 30_000
BIT_COST = 0.4  # in errors: without it, a factor that no row uses fills with noise


class ExactRows:
    def __init__(self, matrix: BitMatrix, rank: int) -> None:
        """The shorter side of the matrix serves as its columns."""
        self._is_turned = matrix.shape[0] < matrix.shape[1]
        (ones, unknown) = matrix.rows if self._is_turned else matrix.columns
        self._width = min(matrix.shape)
        signs = 2 * unpack(ones, max(matrix.shape)).astype(np.int8) - 1
        self._signs = signs * ~unpack(unknown, max(matrix.shape)) if len(unknown) else signs
        # Fewer than 64 sets are repeated to fill a word.
        self._sets = pack(np.arange(max(1 << rank, 64)) >> np.arange(rank)[:, None] & 1)
        self.sweep_work = rank * self._width * max(matrix.shape) * (self._sets.shape[1] + 4)

    @staticmethod
    def suits(matrix: BitMatrix, prices: Prices, rank: int) -> bool:
        is_small = min(matrix.shape) <= MAX_COLUMNS and rank <= MAX_RANK
        return (
            is_small
            and (max(matrix.shape) << max(rank - 6, 0)) <= MAX_WORDS
            and prices.reward == prices.penalty
        )

    def anneal(
        self, factors: Factors, heat: float, sweeps: int, rng: np.random.Generator, stop: Array
    ) -> None:
        """Cool from `heat`, in errors, and leave the best state seen in `factors`."""
        rank = len(self._sets)
        own, other = factors.transposed if self._is_turned else factors
        columns = np.ascontiguousarray(unpack(other[:rank], self._width).T)
        bars = np.linspace(heat, 0.3, sweeps)[:, None, None] * rng.logistic(
            size=(sweeps, *columns.shape)
        )
        best = np.zeros(self._signs.shape[1], np.int64)
        _anneal(self._signs, self._sets, columns, bars, best, stop)
        own[:rank], other[:rank] = pack(best >> np.arange(rank)[:, None] & 1), pack(columns.T)


@uncounted
def _affected(sets: Array, column: Array, factor: int, out: Array) -> None:
    """The sets that hold `factor`, and no other factor that has the column."""
    for word in range(len(out)):
        out[word] = sets[factor, word]
    for other in range(len(sets)):
        if column[other] and other != factor:
            for word in range(len(out)):
                out[word] &= ~sets[other, word]


@uncounted
def _price(optimal: Array, affected: Array, inside: Array, outside: Array) -> None:
    """For each row, its optimal sets that are affected, and those that are not."""
    for row in range(len(inside)):
        inside[row] = outside[row] = 0
    for word in range(len(affected)):
        mask = affected[word]
        if mask:
            for row in range(len(inside)):
                inside[row] |= optimal[word, row] & mask
                outside[row] |= optimal[word, row] & ~mask
        else:
            for row in range(len(inside)):
                outside[row] |= optimal[word, row]


@uncounted
def _gain(signs: Array, direction: Any, inside: Array, outside: Array) -> int:
    gain = np.int64(0)
    for row in range(len(signs)):
        sign = signs[row] * direction
        gain += np.int64((sign > 0) & (inside[row] != 0)) - np.int64(
            (sign < 0) & (outside[row] == 0)
        )
    return int(gain)


@inner
def _apply(
    signs: Array,
    direction: int,
    affected: Array,
    inside: Array,
    outside: Array,
    shortfall: Array,
    optimal: Array,
) -> None:
    """Where a row's best moves, the other sets' shortfall changes; otherwise the affected sets'."""
    everything, nothing = ~np.uint64(0), np.uint64(0)
    known, invert, borrow = np.empty_like(inside), np.empty_like(inside), np.empty_like(inside)
    carry = np.empty_like(inside)
    for row in range(len(signs)):
        rises = signs[row] * direction > 0
        moves = inside[row] != 0 if rises else outside[row] == 0
        known[row] = everything if signs[row] else nothing
        invert[row] = everything if moves else nothing
        borrow[row] = everything if moves != rises else nothing
    for word in range(len(affected)):
        for row in range(len(signs)):
            carry[row] = (affected[word] ^ invert[row]) & known[row]
            optimal[word, row] = everything
        for digit in range(shortfall.shape[1]):
            for row in range(len(signs)):
                old = shortfall[word, digit, row]
                shortfall[word, digit, row] = old ^ carry[row]
                optimal[word, row] &= ~(old ^ carry[row])
                carry[row] &= old ^ borrow[row]


@kernel
def _anneal(
    signs: Array, sets: Array, columns: Array, bars: Array, best: Array, stop: Array
) -> None:
    """A flip is taken if its gain passes its bar. Fills `best` with each row's set of factors."""
    (width, height), (rank, words) = signs.shape, sets.shape
    shortfall = np.zeros((words, int(np.log2(width)) + 1, height), np.uint64)
    optimal = np.full((words, height), ~np.uint64(0))
    affected = np.empty(words, np.uint64)
    inside = np.empty(height, np.uint64)
    outside = np.empty(height, np.uint64)
    current, worth, most = np.zeros_like(columns), 0, -1
    # The first pass builds the starting state from nothing, and the last returns to the best.
    for sweep in range(-1, len(bars) + 1):
        is_free = 0 <= sweep < len(bars)
        for column in range(0 if is_free and stop[0] else width):
            for factor in range(rank):
                if is_free or current[column, factor] != columns[column, factor]:
                    direction = -1 if current[column, factor] else 1
                    _affected(sets, current[column], factor, affected)
                    _price(optimal, affected, inside, outside)
                    gain = _gain(signs[column], direction, inside, outside)
                    if not is_free or gain > bars[sweep, column, factor] + direction * BIT_COST:
                        _apply(
                            signs[column], direction, affected, inside, outside, shortfall, optimal
                        )
                        current[column, factor], worth = direction > 0, worth + gain
            # The start itself would always win, so only the cooler half competes.
            if is_free and worth > most and 2 * sweep >= len(bars):
                most = worth
                for place in range(current.size):
                    columns.flat[place] = current.flat[place]
    for row in range(height):
        while not optimal[best[row] >> 6, row] >> np.uint64(best[row] & 63) & np.uint64(1):
            best[row] += 1
