"""Scoring a tuning's candidates within its limits. Most users choose; the rest report."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array
from heatlink.errors import Invalid
from heatlink.evaluation.automatic import preference
from heatlink.evaluation.static import compile_kernels
from heatlink.evaluation.trial import Trial
from heatlink.jobs.attempt import Attempt
from heatlink.jobs.holdout import Holdout
from heatlink.schemas.evaluations import TuningOptions
from heatlink.scoring.algorithms import Parameters

REPORTING_SHARE = 0.2
MAX_USERS = {"bhc": 10_000, "auto": 10_000}
MAX_USERS_OTHERWISE = 5000
# The first candidates get at most this share of the time, and the runs that fit in it are all that
# later candidates get too.
FIRST_ROUND_SHARE = 0.5
MAX_KEPT_BYTES = 256 << 20  # of splits beyond the first; the others are made anew for each round


class OutOfTime(Exception):
    pass


class Entry(NamedTuple):
    candidate: Parameters
    score: float
    merit: float
    """What the search goes by. Higher is better."""


class Jury:
    def __init__(
        self,
        attempt: Attempt,
        options: TuningOptions,
        holdout: Holdout,
        runs: int,
        spent: float | None,
    ) -> None:
        """If the seconds `spent` so far are given, they and the first split count towards the time
        limit."""
        compile_kernels()  # before the clock starts
        self._began = time.monotonic() - (spent or 0)
        self._attempt, self._options, self._holdout = attempt, options, holdout
        self.runs = runs
        """Fewer than were asked for, if the time does not allow them all."""
        self._kept: list[tuple[Trial, Array]] = []
        self._kept.append(self._trial(0))
        trial, users = self._kept[0]
        self.graph = trial.state.engine.graph.snapshot
        if len(users) < 2:
            raise Invalid("Tuning needs at least two users with links on both sides of the split.")
        self.reporting = self._choose_reporters(users)
        """By user, and the same in every run."""
        self.sign = -1 if options.metric == "ranking_score" else 1
        self.record: list[Entry] = []
        if spent is None:
            self._began = time.monotonic()

    def judge(self, candidates: list[Parameters]) -> list[float]:
        """The first candidates are always scored on one run, so that there is a winner."""

        def check_the_time() -> None:
            if self.record and self._time_spent() > 1:
                raise OutOfTime

        scores, preferences = self.by_user(candidates, ~self.reporting, check_the_time)
        means = scores.mean(axis=1)
        merits = (self.sign * means * preferences).tolist()
        self.record += map(Entry, candidates, means.tolist(), merits, strict=False)
        return list(merits)

    def by_user(
        self, candidates: list[Parameters], among: Array, check: Callable[[], None] = lambda: None
    ) -> tuple[Array, Array]:
        """Candidates × users: the metric for each user in `among`, averaged over their runs. With
        it, each candidate's `automatic.preference` if the search is `auto`, and otherwise 1."""
        options, diversities = self._options, []
        people, totals = np.zeros(0, np.int64), np.zeros((len(candidates) + 1, 0))

        def tick(lists: int) -> None:
            self._attempt.check()
            self._attempt.report(min(self._time_spent(), 0.99), trials=len(self.record))
            check()

        for run in range(self.runs):
            trial, scored = self._trial(run)
            if len(users := scored[among[scored]]):
                measured = trial.measure(candidates, users, self.sign < 0, tick)
                rows = [*(found[options.metric] for found in measured), np.ones(len(users))]
                people, totals = _summed(people, totals, users, np.array(rows))
                diversities.append([found["hamming_diversity"] for found in measured])
            self._keep(run, trial, scored)
            if not self.record and self._time_spent() > FIRST_ROUND_SHARE:
                self.runs = run + 1
                break
        preferences = [
            preference(candidate, diversity, self._holdout.costs)
            if options.algorithm == "auto"
            else 1
            for candidate, diversity in zip(candidates, np.mean(diversities, axis=0), strict=True)
        ]
        return totals[:-1] / totals[-1], np.array(preferences)  # the last row counts a user's runs

    def _trial(self, run: int) -> tuple[Trial, Array]:
        if run < len(self._kept):
            return self._kept[run]
        most = MAX_USERS.get(self._options.algorithm, MAX_USERS_OTHERWISE)
        return self._holdout.trial(run, most)

    def _keep(self, run: int, trial: Trial, users: Array) -> None:
        """Call after its use, since a trial builds its cached rows only then."""
        if run == len(self._kept):
            self._kept.append((trial, users))
        while sum(kept.nbytes for kept, _ in self._kept[1:]) > MAX_KEPT_BYTES:
            self._kept.pop()

    def _choose_reporters(self, first_scored: Array) -> Array:
        """Every fifth user, in a random order that begins with those whom the first run scores."""
        rng, everybody = np.random.default_rng(self._holdout.seed), self._holdout.user_count
        others = np.setdiff1d(np.arange(everybody), first_scored, assume_unique=True)
        order = np.concatenate((rng.permutation(first_scored), rng.permutation(others)))
        reporting = np.zeros(everybody, bool)
        reporting[order[:: round(1 / REPORTING_SHARE)]] = True
        return reporting

    def _time_spent(self) -> float:
        """As a share of the limit."""
        return (time.monotonic() - self._began) / self._options.time_limit


def _summed(people: Array, totals: Array, users: Array, values: Array) -> tuple[Array, Array]:
    """Add two tables whose columns belong to `people` and to `users`, both ascending."""
    both = np.union1d(people, users)
    sums = np.zeros((len(totals), len(both)))
    sums[:, both.searchsorted(people)] = totals
    sums[:, both.searchsorted(users)] += values
    return both, sums
