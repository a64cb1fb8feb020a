"""GBMF as its paper printed it: a generational algorithm with no local search."""

from typing import Any

import numpy as np

from heatlink.arrays import Array
from heatlink.factorization.bits import Factors, pack
from heatlink.factorization.coverage import fitness
from heatlink.factorization.search import Task
from heatlink.factorization.seeding import SEEDINGS

POPULATION, CROSSOVER_RATE, MUTATION_RATE = 50, 0.9, 0.2
GENERATIONS, TARGET_ERROR = 1000, 11
# The paper says only that W mutates "with very small probability".
W_MUTATION_SHARE = 0.05


class PaperSearch:
    staleness = 0.0
    _w: Array
    _h: Array
    _errors: Array

    def __init__(self, task: Task, rank: int) -> None:
        self.task, self.rank, self.generation = task, rank, -1

    def step(self) -> None:
        task, size = self.task, self.task.population or POPULATION
        self.generation += 1
        rng = task.rng(self.generation)
        if self.generation == 0:
            first = [
                SEEDINGS[task.init](task.matrix, self.rank, rng)
                for _ in range(size)
                if not task.stop[0]
            ]
            w, h = (
                np.stack(side)
                for side in zip(*(first or [Factors.empty(task.matrix, self.rank)]), strict=True)
            )
        else:
            odds = 1 / np.sqrt(self._errors + 1e-9)  # the paper's fitness
            mothers, fathers = rng.choice(len(odds), (2, size), p=odds / odds.sum())
            w, h = self._cross(self._w[mothers], self._w[fathers], rng), self._h[mothers]
            rate = MUTATION_RATE if task.mutation_rate is None else task.mutation_rate
            _flip_a_bit(w, task.matrix.shape[0], rate * W_MUTATION_SHARE, rng)
            _flip_a_bit(h, task.matrix.shape[1], rate, rng)
        each = map(Factors, w, h, strict=True)
        worth = np.array([fitness(task.matrix.rows, task.prices, factors) for factors in each])
        errors = task.ones - worth / task.prices.reward
        if self.generation:  # the offspring "migrate to the population", and the least fit leave
            w, h = np.concatenate((w, self._w)), np.concatenate((h, self._h))
            errors = np.concatenate((errors, self._errors))
        kept = np.argsort(errors, kind="stable")[:size]
        self._w, self._h, self._errors = w[kept], h[kept], errors[kept]

    @property
    def best(self) -> Factors:
        return Factors(self._w[0], self._h[0])

    def _cross(self, mothers: Array, fathers: Array, rng: np.random.Generator) -> Array:
        """One-point crossover on the rows of W."""
        height, rate = self.task.matrix.shape[0], self.task.crossover_rate
        crossed = rng.random(len(mothers)) < (CROSSOVER_RATE if rate is None else rate)
        cuts = np.where(crossed, rng.integers(height, size=len(mothers)), height)
        kept = pack(np.arange(height) < cuts[:, None])[:, None, :]
        return np.asarray(mothers & kept | fathers & ~kept)

    def save(self) -> dict[str, Any]:
        return {"w": self._w, "h": self._h, "errors": self._errors, "generation": self.generation}

    def restore(self, saved: dict[str, Any]) -> None:
        self._w, self._h, self._errors = saved["w"], saved["h"], saved["errors"]
        self.generation = int(saved["generation"])


def _flip_a_bit(population: Array, length: int, rate: float, rng: np.random.Generator) -> None:
    chosen = np.flatnonzero(rng.random(len(population)) < rate)
    factors, places = (
        rng.integers(bound, size=len(chosen)) for bound in (population.shape[1], length)
    )
    population[chosen, factors, places >> 6] ^= np.uint64(1) << (places & 63).astype(np.uint64)
