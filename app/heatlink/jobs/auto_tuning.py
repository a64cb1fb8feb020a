"""When a dataset tunes itself, and when the result is worth taking."""

from itertools import islice

import numpy as np
from sqlalchemy import Connection

from heatlink import times
from heatlink.arrays import Array
from heatlink.evaluation import splits
from heatlink.evaluation.costs import Costs
from heatlink.jobs.holdout import Holdout
from heatlink.scoring.algorithms import Parameters, formula_of, in_brief
from heatlink.store import datasets, jobs
from heatlink.store.database import Database
from heatlink.store.datasets import DatasetRow
from heatlink.store.jobs import AUTOMATIC_QUEUE, IMPORT_QUEUE

# More would only wait, and by their turn be as out of date as the others.
MAX_WAITING = 10
# The time limit counts from the start of the job, and leaves time for the verdict.
OPTIONS = {"algorithm": "auto", "metric": "ndcg", "limit": 20, "time_limit": 60}
MIN_LINKS, MIN_USERS = 2000, splits.MIN_RETURNING_USERS
NEW_SHARE, LOST_SHARE = 0.25, 0.2  # of the links at the last tuning, for another to be due
REST, REST_AFTER_FAILURE = 30 * times.SECOND, 3600 * times.SECOND
MIN_GAIN, MIN_STANDARD_ERRORS = 0.01, 2


def schedule(db: Database) -> None:
    """Queue the tunings that are due, from the dataset that has gone longest without one."""
    with db.snapshot() as conn:
        unfinished = [job for job in jobs.unfinished(conn) if job.queue == AUTOMATIC_QUEUE]
        rows = sorted(
            datasets.living(conn), key=lambda row: (row.settings["tuning"] or {}).get("at", "")
        )
        due = (row.key for row in rows if is_due(conn, row))
        chosen = list(islice(due, max(MAX_WAITING - len(unfinished), 0)))
    for key in chosen:
        with db.writing() as conn:
            db.dialect.serialize(conn)  # every worker looks
            if (row := datasets.find(conn, key)) and is_due(conn, row):
                jobs.accept(conn, jobs.create(conn, "tuning", AUTOMATIC_QUEUE, key, OPTIONS))


def is_due(conn: Connection, row: DatasetRow) -> bool:
    if not row.settings["auto_tune"] or row.link_count < MIN_LINKS:
        return False
    last = row.settings["tuning"]
    gained = row.links_added - last.get("links_added", 0) if last else row.link_count
    if last and not gained and last["links"] == row.link_count:
        return False
    if jobs.any_unfinished(conn, row.key, [AUTOMATIC_QUEUE, IMPORT_QUEUE]):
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
    size = last["links"] if last else 0
    return bool(gained >= NEW_SHARE * size or size - row.link_count >= LOST_SHARE * size)


def runs_for(holdout: Holdout) -> int:
    """A small dataset is split at random several times, to quiet the noise."""
    return 1 if holdout.is_timed else min(max(500_000 // len(holdout.links), 1), 8)


def verdict(
    rivals: list[Parameters], by_user: Array, preferences: Array, figure: str, costs: Costs
) -> tuple[bool, str]:
    """Whether the first rival should replace the second, the current defaults; and why."""
    (best, current), (new, old), users = rivals, by_user.mean(axis=1), by_user.shape[1]
    kept, chosen = f"Kept {_described(current)}", f"Chose {_described(best)}"
    figures = f"{figure} is {new:.4f}, against {old:.4f} with {_described(current)}"
    if users < MIN_USERS:
        return False, f"{kept}: {users} users are too few to judge by."
    if best == current:
        return False, f"{kept}, which is still the best: {figure} is {old:.4f}."
    if not costs.is_fast(formula_of(current)):
        return True, f"{chosen}: {figures}, which is slow at this size."
    merits = by_user * preferences[:, None]
    gains = merits[0] - merits[1]
    noise = MIN_STANDARD_ERRORS * gains.std() / np.sqrt(users)
    if gains.mean() <= max(noise, MIN_GAIN * merits[1].mean()):
        rival = f"{new:.4f} with {_described(best)}"
        return False, f"{kept}: {figure} is {old:.4f}, and {rival} is no clear gain."
    return True, f"{chosen}{'' if new > old else ', for more varied or cheaper lists'}: {figures}."


def _described(scoring: Parameters) -> str:
    unusual = [f"{name} {value:g}" for name, value in in_brief(scoring).items()]
    return f"{scoring['algorithm']} ({', '.join(unusual)})" if unusual else scoring["algorithm"]
