"""Tuning jobs, asked for or automatic. Most users choose the winner; the rest report on it."""

import time
from typing import Any

import numpy as np

from heatlink import times
from heatlink.arrays import Array
from heatlink.diffusion.family import formula_of
from heatlink.errors import Invalid
from heatlink.evaluation import tuning
from heatlink.evaluation.trial import compile_kernels
from heatlink.evaluation.tuning import Parameters
from heatlink.jobs import auto_tuning
from heatlink.jobs.attempt import Attempt
from heatlink.jobs.holdout import Holdout
from heatlink.schemas.evaluations import TuningOptions

METRIC_NAMES = {"ndcg": "NDCG@{}", "recall": "recall@{}", "precision": "precision@{}"}
METRIC_NAMES["ranking_score"] = "the ranking score"
REPORTING_SHARE = 0.2
MAX_USERS = {"bhc": 10_000, "diffusion": 5000}


class OutOfTime(Exception):
    pass


class Jury:
    def __init__(
        self, attempt: Attempt, options: TuningOptions, holdout: Holdout, runs: int
    ) -> None:
        self._attempt, self._options = attempt, options
        self._trials = [
            holdout.trial(run, MAX_USERS.get(options.algorithm, 5000)) for run in range(runs)
        ]
        self.graph = self._trials[0][0].engine.graph.snapshot
        scored = np.unique(np.concatenate([users for _, users in self._trials]))
        self.reporting = np.zeros(holdout.user_count, bool)
        """By user, and the same in every run."""
        self.reporting[
            np.random.default_rng(holdout.seed).permutation(scored)[:: round(1 / REPORTING_SHARE)]
        ] = True
        self.size = len(scored)
        if self.size < 2:
            raise Invalid("Tuning needs at least two users with links on both sides of the split.")
        self.sign = -1 if options.metric == "ranking_score" else 1
        self.record: list[tuple[Parameters, float]] = []
        compile_kernels()  # before the clock starts
        self._began = time.monotonic()

    def by_user(self, candidates: list[Parameters], among: Array, timed: bool = False) -> Array:
        """Candidates × users: the metric for each user in `among`, averaged over their runs."""
        options, formulas = self._options, [formula_of(candidate) for candidate in candidates]
        people = np.unique(np.concatenate([users[among[users]] for _, users in self._trials]))
        totals, counts = np.zeros((len(candidates), len(people))), np.zeros(len(people))

        def tick(lists: int) -> None:
            self._attempt.check()
            spent = (time.monotonic() - self._began) / options.time_limit
            self._attempt.report(min(spent, 0.99), trials=len(self.record))
            if timed and spent > 1:
                raise OutOfTime

        for trial, users in self._trials:
            if len(users := users[among[users]]):
                measured = trial.measure(formulas, users, options.limit, self.sign < 0, tick)
                totals[:, people.searchsorted(users)] += [
                    found[options.metric] for found in measured
                ]
                counts[people.searchsorted(users)] += 1
        return totals / counts

    def judge(self, candidates: list[Parameters]) -> list[float]:
        """The first candidates are always scored in full, so that there is a winner."""
        scores = (
            self.by_user(candidates, ~self.reporting, timed=bool(self.record)).mean(axis=1).tolist()
        )
        self.record += zip(candidates, scores, strict=True)
        return [self.sign * score for score in scores]


def run(attempt: Attempt) -> None:
    options, is_auto = attempt.options(TuningOptions), attempt.job.queue == auto_tuning.QUEUE
    holdout = Holdout(attempt, options)
    runs = auto_tuning.prepare(holdout) if is_auto else options.runs
    jury, stopped_by = Jury(attempt, options, holdout, runs), "finished"
    try:
        tuning.search(options.algorithm, holdout.kind == "time", jury.judge, jury.graph)
    except OutOfTime:
        stopped_by = "time_limit"
    best, _ = max(jury.record, key=lambda trial: jury.sign * trial[1])
    rivals = [best, holdout.dataset.settings["defaults"]]
    score, default_score = jury.by_user(rivals, jury.reporting).mean(axis=1)
    figure = f"{METRIC_NAMES[options.metric].format(options.limit)} on a {holdout.kind} split"
    reason = f"Adopted from a tuning: {figure} was {score:.4f}, against {default_score:.4f} before."
    changes: dict[str, Any] = {"defaults": best, "auto_tune": False} if options.adopt else {}
    if is_auto:
        # By all users: the reporting fifth alone is often too few to show a real gain.
        is_better, reason = auto_tuning.verdict(
            best, rivals[1], jury.by_user(rivals, np.ones_like(jury.reporting)), figure
        )
        changes = {"defaults": best} if is_better else {}
    adopted = (is_auto or options.adopt) and _apply(attempt, holdout, changes, reason, is_auto)
    trials = [{"candidate": candidate, "score": value} for candidate, value in jury.record]
    result = {
        "best": best,
        "metric": options.metric,
        "score": score,
        "default_score": default_score,
    }
    attempt.store_result(
        result | holdout.facts | {"trials": trials, "adopted": adopted, "stopped_by": stopped_by}
    )


def _apply(
    attempt: Attempt, holdout: Holdout, changes: dict[str, Any], reason: str, is_auto: bool
) -> bool:
    attempt.check()
    at = str(times.from_micros(times.now())).replace(" ", "T").replace("+00:00", "Z")
    note = {"at": at, "reason": reason, "job": attempt.job.id, "links": holdout.dataset.link_count}
    with attempt.editing() as edit:
        # The user may have taken over while this ran.
        if is_auto and not edit.settings["auto_tune"]:
            return False
        edit.configure(edit.settings | changes | {"tuning": note})
    return bool(changes)
