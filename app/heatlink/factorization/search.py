"""What every search is given, and what it offers. Limits, progress and saving live outside it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from heatlink.arrays import Array
from heatlink.factorization import coverage
from heatlink.factorization.bits import BitMatrix, Factors, Prices, count
from heatlink.factorization.chance import kernel_rng
from heatlink.factorization.descent import Climb
from heatlink.factorization.limits import Limits


@dataclass
class Task:
    matrix: BitMatrix
    prices: Prices
    seed: int
    init: str = "cas"
    population: int | None = None
    crossover_rate: float | None = None
    mutation_rate: float | None = None
    fixed: Factors | None = None
    """These come first among the factors, and keep their columns. They have no rows yet."""
    limits: Limits = field(default_factory=Limits)
    min_population: int = 2
    map: Callable[..., Iterable[Any]] = map
    """Runs a generation's individuals, on any number of threads."""
    stop: Array = field(default_factory=lambda: np.zeros(1, np.uint8))
    """Set to 1, it makes every kernel return at once with factors that are still valid."""

    def __post_init__(self) -> None:
        self.ones = count(self.matrix.rows.ones)

    def rng(self, *place: int) -> np.random.Generator:
        """Chance depends only on the seed and the place in the run, never on timing."""
        return np.random.default_rng([self.seed, *place])

    def climb(self, rng: np.random.Generator) -> Climb:
        return Climb(self.matrix, self.prices, kernel_rng(rng), self.stop, self.limits)

    @property
    def fixed_count(self) -> int:
        return self.limits.columns.frozen

    def tidied(self, factors: Factors) -> Factors:
        """The fixed factors, and then those of the others that are not empty, largest first."""
        count = self.fixed_count
        return factors.take(slice(count)).joined(factors.take(slice(count, None)).by_area())

    def errors(self, factors: Factors) -> tuple[int, int]:
        """False positives and false negatives."""
        hits, misses = coverage.survey(
            self.matrix.rows, self.prices, factors, np.empty(0, np.int64)
        )
        return misses, self.ones - hits


class Search(Protocol):
    generation: int
    """The first population is generation 0."""

    def step(self) -> None:
        """Make the next generation."""

    @property
    def best(self) -> Factors: ...

    @property
    def staleness(self) -> float:
        """Reaches 1 when further search is unlikely to pay, and is infinite when it cannot."""

    def save(self) -> dict[str, Any]:
        """Arrays from which `restore` continues exactly as this search would."""

    def restore(self, saved: dict[str, Any]) -> None: ...
