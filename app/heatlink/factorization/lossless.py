"""The fewest factors with zero error: reduce exactly, then regroup what is left."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from heatlink.arrays import Array
from heatlink.factorization import concepts, moves
from heatlink.factorization.bits import (
    BitMatrix,
    Factors,
    Lines,
    Prices,
    count,
    pack,
    transpose,
    words,
)
from heatlink.factorization.chance import kernel_rng
from heatlink.factorization.descent import Climb
from heatlink.factorization.genetic import MIN_EFFORT, SHARES
from heatlink.factorization.moves import SPARE
from heatlink.factorization.search import Task
from heatlink.factorization.seeding import GRECOND_BUDGET, allowed_cells

CHAINS = 4
MAX_SQUEEZED_WORDS = 10_000
PATIENCE = 60  # generations


class LosslessSearch:
    def __init__(self, task: Task) -> None:
        self.task, self.generation, self._improved_at = task, -1, 0
        self._allowed, self._across = allowed_cells(task.matrix)
        self._forced, self._wanted = self._reduce()
        busy = np.flatnonzero(self._wanted.any(axis=1))
        self._busy = busy[
            np.argsort(np.bitwise_count(self._allowed[busy]).sum(axis=1), kind="stable")
        ]
        apart = concepts.count_apart(self._allowed, self._across, self._wanted.copy(), self._busy)
        self.lower_bound = self._forced.rank + apart
        self._covers: list[Factors] = []

    def _reduce(self) -> tuple[Factors, Array]:
        """The factors that some smallest cover is sure to have, and the ones that are left."""
        matrix, stop = self.task.matrix, self.task.stop
        height, width = matrix.shape
        fixed, left = self._fixed()
        by_column = transpose(left, width)
        concepts.drop_implied(self._across, self._allowed, by_column, stop)
        wanted = transpose(by_column, height)
        concepts.drop_implied(self._allowed, self._across, wanted, stop)
        forced, before, size = Factors.empty(matrix, min(height, width)), -1, 0
        while size > before:
            before = size
            size = concepts.take_forced(self._allowed, self._across, wanted, forced, size, stop)
        return fixed.joined(forced.take(slice(size))), wanted

    def _fixed(self) -> tuple[Factors, Array]:
        """The fixed factors, with every row that allows them; and the ones that they leave."""
        fixed, left = Factors.empty(self.task.matrix, 0), self.task.matrix.rows.ones.copy()
        if self.task.fixed is not None:
            fixed = self.task.fixed.take(slice(None))
        for rows, columns in zip(*fixed, strict=True):
            allows = ~(columns & ~self._allowed).any(axis=1) & (
                self.task.matrix.rows.ones & columns
            ).any(axis=1)
            rows[:] = pack(allows)
            left[allows] &= ~columns
        return fixed, left

    def step(self) -> None:
        self.generation += 1
        before = min((cover.rank for cover in self._covers), default=math.inf)
        chain = self._advance if self.generation else self._start
        self._covers = list(self.task.map(chain, range(CHAINS)))
        if min(cover.rank for cover in self._covers) < before:
            self._improved_at = self.generation

    def _start(self, chain: int) -> Factors:
        """A factor for each row or each column that wants any, after GreConD's if that is tried."""
        matrix, wanted = self.task.matrix, self._wanted.copy()
        greedy = Factors.empty(matrix, min(matrix.shape) if chain >= 2 else 0)
        size = concepts.grecond(
            self._allowed, self._across, wanted, greedy, GRECOND_BUDGET, self.task.stop
        )
        if chain % 2:
            rest = _one_for_each(transpose(wanted, matrix.shape[1])).transposed
        else:
            rest = _one_for_each(wanted)
        return self._regroup(greedy.take(slice(size)).joined(rest), self._busy)

    def _advance(self, chain: int) -> Factors:
        cover, rng = self._covers[chain], self.task.rng(self.generation, chain)
        if chain % 2 and cover.rank > 1 and self._wanted.size < MAX_SQUEEZED_WORDS:
            cover = self._squeezed(cover, rng)
        work = (cover.rank + 1) * (len(self._busy) + 50) * self._wanted.shape[1] + self._wanted.size
        for _ in range(min(max(5_000_000 // work, 1), 50)):
            order = (
                rng.permutation(cover.rank) if rng.random() < 0.5 else np.arange(cover.rank)[::-1]
            )
            cover = self._regroup(cover.take(order), rng.permutation(self._busy))
        return cover

    def _squeezed(self, cover: Factors, rng: np.random.Generator) -> Factors:
        """The cover with one factor fewer, if local search can mend the loss."""
        matrix, stop = self._remainder, self.task.stop
        prices = Prices.of(matrix, 1)
        fewer = cover.take(rng.permutation(cover.rank)[1:]).padded(cover.rank - 1 + SPARE)
        climb = Climb(matrix, prices, kernel_rng(rng), stop)
        worth = moves.improve(climb, fewer, fewer, SHARES, MIN_EFFORT, 0.5)
        return fewer.by_area() if worth == prices.reward * count(self._wanted) else cover

    @cached_property
    def _remainder(self) -> BitMatrix:
        """The matrix in which only the wanted ones count."""
        by_column = transpose(self._wanted, len(self._across))
        return BitMatrix(
            Lines(self._wanted, self._allowed & ~self._wanted),
            Lines(by_column, self._across & ~by_column),
        )

    def _regroup(self, cover: Factors, rows: Array) -> Factors:
        found = Factors.empty(self.task.matrix, cover.rank)
        size = concepts.regroup(
            self._allowed, self._across, self._wanted.copy(), cover, rows, found, self.task.stop
        )
        return found.take(slice(size))

    @property
    def best(self) -> Factors:
        return self._forced.joined(min(self._covers, key=lambda cover: cover.rank))

    @property
    def staleness(self) -> float:
        if self.best.rank <= self.lower_bound:
            return math.inf
        return (self.generation - self._improved_at) / (PATIENCE + self._improved_at)

    def save(self) -> dict[str, Any]:
        covers = {
            f"{side}{n}": bits
            for n, cover in enumerate(self._covers)
            for side, bits in cover._asdict().items()
        }
        return {**covers, "generation": self.generation, "improved_at": self._improved_at}

    def restore(self, saved: dict[str, Any]) -> None:
        self._covers = [Factors(saved[f"rows{n}"], saved[f"columns{n}"]) for n in range(CHAINS)]
        self.generation, self._improved_at = int(saved["generation"]), int(saved["improved_at"])


def _one_for_each(lines: Array) -> Factors:
    busy = np.flatnonzero(lines.any(axis=1))
    own = np.zeros((len(busy), words(len(lines))), np.uint64)
    own[np.arange(len(busy)), busy >> 6] = np.uint64(1) << (busy & 63).astype(np.uint64)
    return Factors(own, lines[busy])
