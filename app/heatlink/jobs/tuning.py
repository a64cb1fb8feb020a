"""Tuning jobs, asked for or automatic."""

import time
from typing import Any

import numpy as np

from heatlink import times
from heatlink.evaluation import automatic, tuning
from heatlink.jobs import auto_tuning
from heatlink.jobs.attempt import Attempt
from heatlink.jobs.holdout import Holdout
from heatlink.jobs.jury import Jury, OutOfTime
from heatlink.jobs.team import Team
from heatlink.schemas.evaluations import TuningOptions
from heatlink.store.jobs import AUTOMATIC_QUEUE

METRIC_NAMES = {"ndcg": "NDCG@{}", "recall": "recall@{}", "precision": "precision@{}"}
METRIC_NAMES["ranking_score"] = "the ranking score"


def run(attempt: Attempt) -> None:
    options, is_auto = attempt.options(TuningOptions), attempt.job.queue == AUTOMATIC_QUEUE
    began = time.monotonic()
    holdout = Holdout(Team(attempt, may_share=False), options)
    runs = auto_tuning.runs_for(holdout) if is_auto else options.runs
    jury = Jury(
        attempt, options, holdout, runs, spent=time.monotonic() - began if is_auto else None
    )
    try:
        if options.algorithm == "auto":
            automatic.search(holdout.is_timed, jury.judge, holdout.costs)
        else:
            tuning.search(options.algorithm, holdout.is_timed, jury.judge, jury.graph)
        stopped_by = "finished" if jury.runs == runs else "time_limit"
    except OutOfTime:
        stopped_by = "time_limit"
    best = max(jury.record, key=lambda entry: entry.merit).candidate
    rivals = [best, holdout.default_scoring]
    score, default_score = jury.by_user(rivals, jury.reporting)[0].mean(axis=1)
    figure = f"{METRIC_NAMES[options.metric].format(options.limit)} on a {holdout.kind} split"
    reason = f"Adopted from a tuning: {figure} was {score:.4f}, against {default_score:.4f} before."
    changes: dict[str, Any] = {"defaults": best, "auto_tune": False} if options.adopt else {}
    if is_auto:
        # By all users: the reporting fifth alone is often too few to show a real gain.
        scored = jury.by_user(rivals, np.ones_like(jury.reporting))
        is_better, reason = auto_tuning.verdict(rivals, *scored, figure, holdout.costs)
        changes = {"defaults": best} if is_better else {}
    adopted = (is_auto or options.adopt) and _apply(attempt, holdout, changes, reason, is_auto)
    trials = [{"candidate": entry.candidate, "score": entry.score} for entry in jury.record]
    scores = {"metric": options.metric, "score": score, "default_score": default_score}
    outcome = {"best": best, "trials": trials, "adopted": adopted, "stopped_by": stopped_by}
    attempt.store_result(holdout.facts | scores | outcome | {"runs": jury.runs})


def _apply(
    attempt: Attempt, holdout: Holdout, changes: dict[str, Any], reason: str, is_auto: bool
) -> bool:
    attempt.check()
    at = str(times.from_micros(times.now())).replace(" ", "T").replace("+00:00", "Z")
    note = {"at": at, "reason": reason, "job": attempt.job.id}
    note |= {"links": holdout.dataset.link_count, "links_added": holdout.dataset.links_added}
    with attempt.editing() as edit:
        # The user may have taken over while this ran.
        if is_auto and not edit.settings["auto_tune"]:
            return False
        edit.configure(edit.settings | changes | {"tuning": note})
    return bool(changes)
