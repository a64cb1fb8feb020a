"""Evaluation jobs: every measure, for each candidate, over one or more splits."""

from typing import Any

import numpy as np

from heatlink.jobs.attempt import Attempt
from heatlink.jobs.holdout import MIN_USERS, Holdout
from heatlink.jobs.team import Team
from heatlink.schemas.evaluations import EvaluationOptions, Measures

BASELINES = [{"algorithm": "popular", "recent": False}, {"algorithm": "popular", "recent": True}]


def run(attempt: Attempt) -> None:
    team, options = Team(attempt), attempt.options(EvaluationOptions)
    holdout = Holdout(team, options)
    candidates = [holdout.default_scoring, *BASELINES]
    if options.candidates:
        candidates = [holdout.resolved(scoring)[1] for scoring in options.candidates]
    runs, done = [], 0.0

    def tick(lists: int) -> None:
        nonlocal done
        attempt.check()
        done += lists / (list_count * len(candidates) * options.runs)
        attempt.report(done)

    for number in range(options.runs):
        trial, users = holdout.trial(number)
        # As in the paper, popularity and diversity are of everybody's lists.
        others = np.random.default_rng([holdout.seed, number]).permutation(trial.bystanders)
        users = np.concatenate((users, others[: max(len(users), MIN_USERS)]))
        list_count = trial.lists_for(users)
        runs.append(trial.measure(candidates, users, with_ranks=True, tick=tick, mapper=team.map))
    if attempt.is_helping:
        return
    results = [
        _summary(candidate, list(found))
        for candidate, *found in zip(candidates, *runs, strict=True)
    ]
    attempt.store_result({"results": results, **holdout.facts})


def _summary(candidate: dict[str, Any], runs: list[dict[str, Any]]) -> dict[str, Any]:
    values = {name: [np.mean(run[name]) for run in runs] for name in Measures.model_fields}
    counts = np.zeros(max(len(run["degree_histogram"]) for run in runs))
    for run in runs:
        counts[: len(run["degree_histogram"])] += run["degree_histogram"] / len(runs)
    return {
        "candidate": candidate,
        **{name: np.mean(found) for name, found in values.items()},
        "std": {name: np.std(found, ddof=len(runs) > 1) for name, found in values.items()},
        "degree_histogram": [{"degree": k, "count": counts[k]} for k in np.flatnonzero(counts)],
    }
