"""Choosing the rank by description length: grow it until more factors stop paying for
themselves."""

import math
from typing import Any

import numpy as np
from scipy.special import gammaln

from heatlink.factorization import coverage
from heatlink.factorization.bits import Factors, count
from heatlink.factorization.genetic import GeneticSearch
from heatlink.factorization.limits import has_caps
from heatlink.factorization.search import Task

MAX_RANK = 256
GENERATIONS_EACH = 2
PATIENCE = 4  # ranks


def description_length(task: Task, factors: Factors) -> float:
    """Bits to name each factor's rows and columns, then the errors inside and outside the cover."""
    (height, width), (rows, columns) = task.matrix.shape, factors.sizes
    extra, missed = task.errors(factors)
    covered = task.ones - missed + extra
    known = height * width - count(task.matrix.rows.unknown)
    parts = (height, rows), (width, columns), (covered, extra), (known - covered, missed)
    return sum(_subset_bits(size, chosen) for size, chosen in parts)


def most_useful_rank(task: Task) -> int:
    """With no limits, one factor for each line of the shorter side already gives zero error."""
    return task.fixed_count + (task.ones + 1 if has_caps(task.limits) else min(task.matrix.shape))


def _subset_bits(size: int, chosen: Any) -> float:
    ways = gammaln(size + 2) - gammaln(chosen + 1) - gammaln(size - chosen + 1)
    return float(np.sum(ways) / math.log(2))


class RankSearch:
    """First a brief search at each of a rising series of ranks, then a full one at the best."""

    def __init__(self, task: Task) -> None:
        self.task, self.generation = task, -1
        self.curve: dict[int, tuple[int, float]] = {}
        """Error and description length, by rank."""
        self._latest = self._chosen = Factors.empty(task.matrix, 0)
        if task.fixed is not None:
            (only_fixed := GeneticSearch(task, task.fixed_count, brief=True)).step()
            self._latest = self._chosen = only_fixed.best
        self._final: GeneticSearch | None = None
        self._note(self._chosen)

    def step(self) -> None:
        self.generation += 1
        if self._final is not None:
            self._final.step()
            self._note(self._trimmed(self._final.best))
            return
        limit = min(most_useful_rank(self.task), self.task.fixed_count + MAX_RANK)
        rank = min(self._latest.rank + max(self._latest.rank // 6, 1), limit)
        self._latest = self._try(rank, self._latest)
        tried_since = rank - self._chosen.rank >= PATIENCE * max(self._chosen.rank // 10, 1)
        if tried_since or rank == limit or not sum(self.task.errors(self._latest)):
            self.settle()

    def settle(self) -> None:
        """Stop trying ranks, and refine the best."""
        if self._final is None and self.generation >= 0:
            self._step_down()
            self._final = GeneticSearch(self.task, max(self._chosen.rank, 1), self._chosen)

    def _try(self, rank: int, start: Factors) -> Factors:
        brief = GeneticSearch(self.task, rank, start, brief=True)
        for _ in range(GENERATIONS_EACH):
            brief.step()
        self._note(self.task.tidied(brief.best))
        self._note(self._trimmed(brief.best))
        return brief.best

    def _step_down(self) -> None:
        """Try the ranks that the series skipped. Trimming cannot join the halves of a factor."""
        while (rank := self._chosen.rank - 1) > self.task.fixed_count and rank not in self.curve:
            self._try(rank, self._without_weakest(self._chosen))
            if self._chosen.rank > rank:
                return

    def _trimmed(self, factors: Factors) -> Factors:
        """Without the weakest factors, for as long as dropping them shortens the description."""
        length = description_length(self.task, factors)
        while factors.rank > self.task.fixed_count:
            fewer = self._without_weakest(factors)
            if (shorter := description_length(self.task, fewer)) > length:
                break
            factors, length = fewer, shorter
        return factors

    def _without_weakest(self, factors: Factors) -> Factors:
        worth, fixed = np.empty(factors.rank, np.int64), self.task.fixed_count
        coverage.survey(self.task.matrix.rows, self.task.prices, factors, worth)
        return factors.take(np.arange(factors.rank) != fixed + worth[fixed:].argmin())

    def _note(self, factors: Factors) -> None:
        length = description_length(self.task, factors)
        if length < self.curve.get(factors.rank, (0, math.inf))[1]:
            if all(length < other for _, other in self.curve.values()):
                self._chosen = factors
            self.curve[factors.rank] = sum(self.task.errors(factors)), length

    @property
    def best(self) -> Factors:
        return self._chosen

    @property
    def staleness(self) -> float:
        return self._final.staleness if self._final and self._final.generation >= 0 else 0.0

    def save(self) -> dict[str, Any]:
        curve = [(rank, *point) for rank, point in self.curve.items()]
        saved = {
            "generation": self.generation,
            "curve": curve,
            "final_rank": self._final.rank if self._final else 0,
        }
        for name, factors in (("latest", self._latest), ("chosen", self._chosen)):
            saved |= {f"{name}_rows": factors.rows, f"{name}_columns": factors.columns}
        return saved | (self._final.save() if self._final and self._final.generation >= 0 else {})

    def restore(self, saved: dict[str, Any]) -> None:
        self.generation = int(saved["generation"])
        self.curve = {
            int(rank): (int(error), length) for rank, error, length in saved["curve"].tolist()
        }
        self._latest, self._chosen = (
            Factors(saved[f"{n}_rows"], saved[f"{n}_columns"]) for n in ("latest", "chosen")
        )
        if saved["final_rank"]:
            self._final = GeneticSearch(self.task, int(saved["final_rank"]), self._chosen)
            if "clock" in saved:
                self._final.restore(saved)
