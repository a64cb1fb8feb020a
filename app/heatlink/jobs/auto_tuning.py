"""When a dataset tunes itself, and when the result is worth taking."""

from itertools import islice

import numpy as np
from sqlalchemy import Connection

from heatlink import times
from heatlink.arrays import Array
from heatlink.evaluation import splits
from heatlink.jobs.holdout import Holdout
from heatlink.scoring.algorithms import Parameters
from heatlink.store import datasets, jobs
from heatlink.store.database import Database
from heatlink.store.datasets import DatasetRow
from heatlink.store.jobs import AUTOMATIC_QUEUE, IMPORT_QUEUE

# More would only wait, and by their turn be as out of date as the others.
MAX_WAITING = 10
OPTIONS = {"algorithm": "bhc", "metric": "ndcg", "limit": 20}
MIN_LINKS, MIN_USERS = 2000, 100
SHORT_PROBE_USERS = 1000
GROWTH = 1.25
REST, REST_AFTER_FAILURE = 30 * times.SECOND, 3600 * times.SECOND
MIN_GAIN, MIN_STANDARD_ERRORS = 0.01, 2


def schedule(db: Database) -> None:
    """Queue the tunings that are due, from the dataset that has gone longest without one."""
    with db.snapshot() as conn:
        unfinished = [job for job in jobs.unfinished(conn) if job.queue == AUTOMATIC_QUEUE]
        rows = sorted(
            datasets.living(conn), key=lambda row: (row.settings["tuning"] or {}).get("at", "")
        )
        due = (row.key for row in rows if _is_due(conn, row))
        chosen = list(islice(due, max(MAX_WAITING - len(unfinished), 0)))
    for key in chosen:
        with db.writing() as conn:
            db.dialect.serialize(conn)  # every worker looks
            if (row := datasets.find(conn, key)) and _is_due(conn, row):
                jobs.accept(conn, jobs.create(conn, "tuning", AUTOMATIC_QUEUE, key, OPTIONS))


def _is_due(conn: Connection, row: DatasetRow) -> bool:
    if not row.settings["auto_tune"] or row.link_count < MIN_LINKS:
        return False
    last = row.settings["tuning"]
    if last and last["links"] == row.link_count:
        return False
    if jobs.any_unfinished(conn, row.key, AUTOMATIC_QUEUE, IMPORT_QUEUE):
        return False
    tuned, imported = (
        next(iter(jobs.page(conn, None, 1, dataset=row.key, queue=queue)), None)
        for queue in (AUTOMATIC_QUEUE, IMPORT_QUEUE)
    )
    if tuned and imported and imported.finished_at > tuned.created_at:
        return True
    if tuned and times.now() < tuned.finished_at + (
        REST if tuned.status == "succeeded" else REST_AFTER_FAILURE
    ):
        return not last and tuned.status == "succeeded"  # it has just been switched on again
    return not last or not 1 / GROWTH < row.link_count / last["links"] < GROWTH


def prepare(holdout: Holdout) -> int:
    """Fit the split to the dataset, and return the number of runs."""
    if holdout.kind == "random":  # a small dataset is split several times, to quiet the noise
        return min(max(500_000 // len(holdout.links), 1), 8)
    # A live list has only to foresee the near future, so a short probe is the truer test.
    share = splits.usual_share(holdout.links, holdout.dataset.settings["recent_days"])
    if (
        share < holdout.options.probe_fraction
        and splits.returning_users(splits.by_time(holdout.links, share)) >= SHORT_PROBE_USERS
    ):
        holdout.options = holdout.options.model_copy(update={"probe_fraction": share})
    return 1


def verdict(best: Parameters, current: Parameters, by_user: Array, figure: str) -> tuple[bool, str]:
    """Whether `best` clearly beats `current`, given both's scores user by user, and why."""
    (new, old), users, kept = by_user.mean(axis=1), by_user.shape[1], f"Kept {_described(current)}"
    if users < MIN_USERS:
        return False, f"{kept}: {users} users are too few to judge by."
    if best == current:
        return False, f"{kept}, which is still the best: {figure} is {old:.4f}."
    noise = MIN_STANDARD_ERRORS * (by_user[0] - by_user[1]).std() / np.sqrt(users)
    if new - old <= max(noise, MIN_GAIN * old):
        rival = f"{new:.4f} with {_described(best)}"
        return False, f"{kept}: {figure} is {old:.4f}, and {rival} is no clear gain."
    former = f"{old:.4f} with {_described(current)}"
    return True, f"Chose {_described(best)}: {figure} is {new:.4f}, against {former}."


def _described(scoring: Parameters) -> str:
    parameters = [f"{name} {value:g}" for name, value in scoring.items() if name != "algorithm"]
    return " and ".join(parameters) if scoring["algorithm"] == "bhc" else str(scoring["algorithm"])
