"""A factorization from start to end: which search runs, when it stops, and what it reports."""

import contextlib
import functools
import io
import json
import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from heatlink.arrays import cores
from heatlink.factorization import paper
from heatlink.factorization.bits import BitMatrix, Factors, Prices, count
from heatlink.factorization.genetic import GeneticSearch
from heatlink.factorization.limited import LimitedSearch
from heatlink.factorization.limits import Limits, has_caps
from heatlink.factorization.lossless import LosslessSearch
from heatlink.factorization.rank import RankSearch, most_useful_rank
from heatlink.factorization.search import Search, Task

DEFAULT_SECONDS = 120
RANK_SHARE = 0.7  # of the time limit, after which no further rank is tried


@dataclass
class Options:
    """As the API names and describes them."""

    seed: int = 0
    rank: int | None = None
    time_limit: float | None = None
    generations: int | None = None
    method: str = "gbmf"
    init: str = "cas"
    population: int | None = None
    crossover_rate: float | None = None
    mutation_rate: float | None = None
    target_error: int | None = None
    false_positive_weight: float = 1
    allow_false_positives: bool = True
    lossless: bool = False
    max_factors_per_row: int | None = None
    max_columns_per_factor: int | None = None
    fixed_factors: Sequence[Sequence[int]] = ()
    """By index."""
    patience: float = DEFAULT_SECONDS
    """The most seconds for a search that has no limit of its own."""


class Solver:
    def __init__(self, matrix: BitMatrix, options: Options) -> None:
        o = self.options = options
        prices = Prices.of(matrix, o.false_positive_weight if o.allow_false_positives else None)
        self.task = Task(
            matrix, prices, o.seed, o.init, o.population, o.crossover_rate, o.mutation_rate
        )
        fixed = o.fixed_factors
        self.task.limits = Limits.of(o.max_factors_per_row, o.max_columns_per_factor, len(fixed))
        self.task.fixed = Factors.of_columns(matrix, fixed) if fixed else None
        if o.generations is None:  # such a run cannot be repeated anyway, so it may fit the machine
            self.task.min_population = cores()
        self._is_paper = o.method == "gbmf_paper"
        self._is_open = not o.time_limit and o.generations is None
        self._time_limit = o.time_limit or (o.patience if self._is_open else math.inf)
        default = paper.GENERATIONS if self._is_paper and self._is_open else math.inf
        self._generations = default if o.generations is None else o.generations
        self.history: list[dict[str, Any]] = []
        self.seconds, self._interrupted = 0.0, False
        self.search: Search

    def interrupt(self) -> None:
        """From any thread: make `run` return promptly, with the best factors so far."""
        self._interrupted, self.task.stop[0] = True, 1

    def run(
        self,
        checkpoint: bytes = b"",
        threads: int | None = None,
        each: Callable[[], None] = lambda: None,
    ) -> str:
        """Search, and say why it ended. `each` is called after every generation that is whole."""
        with np.load(io.BytesIO(checkpoint)) if checkpoint else contextlib.nullcontext({}) as file:
            saved = dict(file)
        if saved:
            self.seconds, self.history = json.loads(str(saved["record"]))
        began = time.monotonic() - self.seconds
        with _idle_threads(threads) as pool, self._alarm(self._time_limit - self.seconds):
            self.task.map = map if threads == 1 else pool.map
            self.search = self._new_search()
            if saved:
                self.search.restore(saved)
            while not (reason := self._reason_to_stop()):
                self.search.step()
                self.seconds = time.monotonic() - began
                self._record()
                if (
                    isinstance(self.search, RankSearch)
                    and self.seconds > RANK_SHARE * self._time_limit
                ):
                    self.search.settle()
                if not self.task.stop[0]:
                    each()
        return reason

    def checkpoint(self) -> bytes:
        file, record = io.BytesIO(), json.dumps([self.seconds, self.history])
        np.savez(file, allow_pickle=False, record=record, **self.search.save())
        return file.getvalue()

    @property
    def fraction(self) -> float:
        staleness = self.search.staleness if self._is_open else 0
        generations = self.search.generation / (self._generations or 1)
        return min(max(self.seconds / self._time_limit, generations, staleness), 1)

    @property
    def factors(self) -> Factors:
        return self.task.tidied(self.search.best)

    def summary(self) -> dict[str, Any]:
        search, factors = self.search, self.factors
        extra, missed = self.task.errors(factors)
        curve, o = None, self.options
        adds_ones = o.allow_false_positives and not o.lossless
        if isinstance(search, RankSearch):
            points = sorted(search.curve.items())
            curve = [
                {"rank": k, "error": e, "description_length": round(bits, 1)}
                for k, (e, bits) in points
            ]
        return {
            "shape": self.task.matrix.shape,
            "unknown_cells": count(self.task.matrix.rows.unknown),
            "rank": factors.rank,
            "error": extra + missed,
            "false_positives": extra,
            "false_negatives": missed,
            "history": self.history,
            "rank_curve": curve,
            "rank_lower_bound": getattr(search, "lower_bound", None),
            "generations": search.generation,
            "seconds": round(self.seconds, 3),
            "seed": self.options.seed,
            "false_positive_weight": o.false_positive_weight if adds_ones else None,
            "max_factors_per_row": o.max_factors_per_row,
        }

    def _new_search(self) -> Search:
        if self.options.lossless:
            return (LimitedSearch if has_caps(self.task.limits) else LosslessSearch)(self.task)
        if self.options.rank is None:
            return RankSearch(self.task)
        if self._is_paper:
            return paper.PaperSearch(self.task, self.options.rank)
        return GeneticSearch(self.task, min(self.options.rank, most_useful_rank(self.task)))

    def _record(self) -> None:
        best = self.search.best
        point = {
            "rank": int(np.count_nonzero(np.multiply(*best.sizes))),
            "error": sum(self.task.errors(best)),
        }
        if not self.history or not point.items() <= self.history[-1].items():
            self.history.append(
                {"generation": self.search.generation, "seconds": round(self.seconds, 3), **point}
            )

    def _reason_to_stop(self) -> str | None:
        if not self.history:
            return None
        target = self.options.target_error
        if target is None:
            target = paper.TARGET_ERROR if self._is_paper else 0
        reasons = {
            "target_error": self.history[-1]["error"] <= target and not self.options.lossless,
            "optimal": self.search.staleness == math.inf,
            "cancelled": self._interrupted,
            "generations": self.search.generation >= self._generations,
            "time_limit": bool(self.task.stop[0]) or self.seconds >= self._time_limit,
            "stalled": self._is_open and self.search.staleness >= 1,
        }
        return next((reason for reason, holds in reasons.items() if holds), None)

    @contextlib.contextmanager
    def _alarm(self, seconds: float) -> Iterator[None]:
        timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), self.task.stop.fill, [1])
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


@functools.cache
def compile_kernels() -> None:
    """Call before the clock starts, so that a time limit is spent on searching."""
    matrix = BitMatrix.of_cells(np.random.default_rng(0).random((9, 8)) < 0.5)
    exact = Options(lossless=True, generations=1)
    for options in (Options(rank=2, generations=1), exact, replace(exact, max_factors_per_row=2)):
        Solver(matrix, options).run(threads=1)  # here: an idle thread could starve with the GIL


def _idle_threads(threads: int | None) -> ThreadPoolExecutor:
    """One a core. On Linux they run only when nothing else wants that core."""

    def step_back() -> None:
        with contextlib.suppress(AttributeError, OSError):
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))

    return ThreadPoolExecutor(threads or cores(), initializer=step_back)
