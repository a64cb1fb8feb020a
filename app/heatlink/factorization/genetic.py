"""`gbmf`: the paper's seeding and population, with local search on every offspring.

Each individual breeds one child a generation, which takes its place if it is no worse. Individuals
that have stopped improving, or have met a twin, are born anew, so the population never collapses.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from heatlink.factorization import coverage, moves, seeding
from heatlink.factorization.bits import Factors, words
from heatlink.factorization.exact_rows import ExactRows
from heatlink.factorization.limits import Limits
from heatlink.factorization.moves import ANNEAL, CROSS, SPARE, SPLIT
from heatlink.factorization.search import Task

CROSSOVER_RATE, MUTATION_RATE = 0.5, 1.0
# Of a child's effort: crossover, reseed, grow, anneal, tweak, split.
SHARES = np.array([1.0, 0.7, 0.25, 0.15, 0.2, 2.5])
# Effort is counted in words read, never in seconds, so that a seed always gives one result.
SWEEPS_PER_CHILD, MIN_EFFORT, MAX_EFFORT = 60, 2_000_000, 60_000_000
MATURE_AFTER, LONGEST_CHILD = 45, 20  # generations; times the usual effort
LARGE_SWEEP = 200_000
POPULATION, POPULATION_IF_LARGE = 12, 4
TOLERANCE = 0.003  # the share of its error by which a child may worsen on its way
EXACT_EFFORT, EXACT_HEAT = 16, (0.7, 2.5)
REBIRTH_AFTER, FOLLOW_EVERY = 4, 3  # generations
STALL_EFFORT, MAX_STALL = 600_000_000, 60


class Individual(NamedTuple):
    factors: Factors
    fitness: int
    born: int
    improved: int
    """Generations."""


class GeneticSearch:
    def __init__(
        self, task: Task, rank: int, start: Factors | None = None, brief: bool = False
    ) -> None:
        self.task, self.rank, self._start = task, rank, start
        self.generation, self._improved_at = -1, 0
        self._population: list[Individual] = []
        height, width = task.matrix.shape
        sweep = rank * (height * (6 + words(width)) + width * (6 + words(height)))
        self._effort = min(max(SWEEPS_PER_CHILD * sweep, MIN_EFFORT), MAX_EFFORT)
        self._is_large = sweep > LARGE_SWEEP
        self._size = task.population or max(
            POPULATION_IF_LARGE if self._is_large else POPULATION, task.min_population
        )
        self._brief = brief
        if brief:
            self._size, self._effort = 2, self._effort // 2
        suits = ExactRows.suits(task.matrix, task.prices, rank) and task.limits == Limits()
        self._exact_rows = ExactRows(task.matrix, rank) if suits else None

    def step(self) -> None:
        self.generation += 1
        before = self._population[0].fitness if self._population else -math.inf
        children = self.task.map(self._successor, range(self._size))
        self._population = sorted(children, key=lambda individual: -individual.fitness)
        if self._population[0].fitness > before:
            self._improved_at = self.generation

    def _successor(self, place: int) -> Individual:
        rng = self.task.rng(self.rank, self.generation, place)
        if not self._population or self._is_spent(place):
            return self._newborn(place, rng)
        parent = self._population[place]
        # A large matrix allows few generations, so the laggard joins the leader.
        if self._is_large and place == self._size - 1 and self.generation % FOLLOW_EVERY == 0:
            parent = self._population[0]
        mate = self._population[(place + rng.integers(1, self._size)) % self._size]
        factors, fitness = self._breed(parent, mate.factors, rng)
        improved = self.generation if fitness > parent.fitness else parent.improved
        return Individual(factors, fitness, parent.born, improved)

    def _is_spent(self, place: int) -> bool:
        """The fittest never is."""
        individual = self._population[place]
        idle = self.generation - individual.improved
        has_twin = individual.fitness == self._population[place - 1].fitness and idle > 2
        return place > 0 and (
            has_twin or idle > REBIRTH_AFTER + individual.improved - individual.born
        )

    def _newborn(self, place: int, rng: np.random.Generator) -> Individual:
        task = self.task
        if not self._population and self._start and (place == 0 or self._brief):
            factors = self._start
        else:
            factors = self._seed(place, self.rank - task.fixed_count, rng)
            factors = factors if task.fixed is None else task.fixed.joined(factors)
        factors = factors.padded(self.rank + SPARE)
        fitness = moves.complete(task.climb(rng), factors)
        return Individual(factors, fitness, self.generation, self.generation)

    def _seed(self, place: int, rank: int, rng: np.random.Generator) -> Factors:
        task, matrix = self.task, self.task.matrix
        turn = rng.integers(3) if self.generation else place % 3
        if task.stop[0] or not rank:
            return Factors.empty(matrix, rank)
        if task.init == "random":
            return seeding.random_factors(matrix, rank, rng)
        if not self._population and place == self._size - 1 and 10 * rank >= min(matrix.shape):
            return seeding.grecond(matrix, rank, task.stop)
        if turn == 0 or (task.prices.sparse and rank * 10 < min(matrix.shape)):
            return Factors.empty(matrix, rank)  # grown one at a time
        if turn == 1:
            return seeding.cas_of_rank(matrix, rank, rng)
        return seeding.cas_of_rank(matrix.transposed, rank, rng).transposed

    def _breed(
        self, parent: Individual, mate: Factors, rng: np.random.Generator
    ) -> tuple[Factors, int]:
        task, child, shares = self.task, parent.factors.take(slice(None)), SHARES.copy()
        rates = (task.crossover_rate, CROSSOVER_RATE), (task.mutation_rate, MUTATION_RATE)
        crosses, mutates = (
            rng.random() < (default if rate is None else rate) for rate, default in rates
        )
        shares *= np.where(np.arange(len(shares)) == CROSS, crosses, mutates)
        effort = self._effort
        if self._is_large:
            # Reseeding finds the broad shape first. Later gains come from splits, and take longer.
            maturity = min(self.generation / MATURE_AFTER, 1) ** 2
            shares[SPLIT] *= 0.15 + 3 * maturity
            effort *= 1 + int(LONGEST_CHILD * maturity)
        if self.rank == task.fixed_count:  # only their rows are left to choose
            shares *= np.arange(len(shares)) == ANNEAL
        effort *= bool(shares.any())
        tolerance = rng.uniform(0, TOLERANCE) * (task.ones - parent.fitness / task.prices.reward)
        fitness = moves.improve(task.climb(rng), child, mate, shares, effort, tolerance)
        if self._exact_rows and mutates:
            trial = child.take(slice(None))
            sweeps = min(max(EXACT_EFFORT * effort // self._exact_rows.sweep_work, 4), 200)
            self._exact_rows.anneal(trial, rng.uniform(*EXACT_HEAT), sweeps, rng, task.stop)
            if (found := coverage.fitness(task.matrix.rows, task.prices, trial)) >= fitness:
                return trial, found
        return child, fitness

    @property
    def best(self) -> Factors:
        return self._population[0].factors.take(slice(self.rank))

    @property
    def staleness(self) -> float:
        patience = min(STALL_EFFORT / self._effort, MAX_STALL)
        return (self.generation - self._improved_at) / (patience + self._improved_at)

    def save(self) -> dict[str, Any]:
        rows, columns = zip(*(individual.factors for individual in self._population), strict=True)
        facts = [individual[1:] for individual in self._population]
        return {
            "rows": rows,
            "columns": columns,
            "facts": facts,
            "clock": [self.generation, self._improved_at],
        }

    def restore(self, saved: dict[str, Any]) -> None:
        each = zip(saved["rows"], saved["columns"], saved["facts"].tolist(), strict=True)
        self._population = [Individual(Factors(w, h), *facts) for w, h, facts in each]
        self._size = len(self._population)
        self.generation, self._improved_at = saved["clock"].tolist()
