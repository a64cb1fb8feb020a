"""The `jobs` and `workers` tables. A job's row is the truth about it."""

import secrets
from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    Connection,
    Row,
    delete,
    exists,
    func,
    insert,
    literal_column,
    or_,
    select,
    tuple_,
    update,
)

from heatlink import times
from heatlink.errors import Conflict, NotFound, Overloaded, problem_document
from heatlink.schemas.jobs import UNFINISHED
from heatlink.store.database import Database
from heatlink.store.tables import datasets, jobs, overrides, workers

JobRow = Row[*tuple[Any, ...]]
MAX_CRASHES = 5
IMPORT_QUEUE, AUTOMATIC_QUEUE = "import", "background"
HOUR = 3600 * times.SECOND
_CRASHED = problem_document(
    500,
    f"The job's process died {MAX_CRASHES} times in a row, most likely for lack of memory. "
    "Give the worker more, or send less. Its log may have the cause.",
)

_DATASET_NAME = select(datasets.c.name).where(datasets.c.key == jobs.c.dataset).scalar_subquery()
_VISIBLE = select(jobs, _DATASET_NAME.label("dataset_name")).where(jobs.c.status != "uploading")
_IN_TURN = select(*jobs.c["id", "kind", "dataset", "queue", "status", "attempt"]).order_by(
    jobs.c.created_at
)
_IS_UNFINISHED = jobs.c.status.in_(UNFINISHED)
IS_UNFINISHED_IMPORT = _IS_UNFINISHED & (jobs.c.queue == IMPORT_QUEUE)

_other = jobs.alias("other")
_FOLLOWS_AN_IMPORT = exists().where(
    _other.c.status.in_(UNFINISHED),
    _other.c.queue == IMPORT_QUEUE,
    _other.c.dataset == jobs.c.dataset,
    or_(
        tuple_(_other.c.created_at, _other.c.id) < tuple_(jobs.c.created_at, jobs.c.id),
        jobs.c.queue == AUTOMATIC_QUEUE,
    ),
)
_IS_DRY_RUN = (jobs.c.kind == "import") & (jobs.c.queue != IMPORT_QUEUE)
# A job waits for its dataset's earlier imports, so it neither overtakes one nor sees half of one.
_MAY_START = (jobs.c.status == "queued") & (_IS_DRY_RUN | ~_FOLLOWS_AN_IMPORT)


class Superseded(Exception):
    """The job has been cancelled, deleted or handed on, so this attempt may write no more."""


def get(conn: Connection, id_: str) -> JobRow:
    row = conn.execute(_VISIBLE.where(jobs.c.id == id_)).first()
    if row is None:
        raise NotFound(f"There is no job '{id_}'. It may have been deleted, or have expired.")
    return row


def page(
    conn: Connection, before: tuple[int, str] | None, limit: int, **equal: Any
) -> Sequence[JobRow]:
    """Newest first."""
    query = _VISIBLE.where(
        *(jobs.c[name] == value for name, value in equal.items() if value is not None)
    )
    if before:
        query = query.where(tuple_(jobs.c.created_at, jobs.c.id) < before)
    return conn.execute(
        query.order_by(jobs.c.created_at.desc(), jobs.c.id.desc()).limit(limit)
    ).all()


def unfinished(conn: Connection) -> Sequence[JobRow]:
    return conn.execute(_IN_TURN.where(_IS_UNFINISHED)).all()


def any_unfinished(conn: Connection, dataset: int, queues: Sequence[str]) -> bool:
    wanted = (_IS_UNFINISHED, jobs.c.dataset == dataset, jobs.c.queue.in_(queues))
    return conn.execute(select(jobs.c.id).where(*wanted).limit(1)).first() is not None


def startable(conn: Connection) -> Sequence[JobRow]:
    return conn.execute(_IN_TURN.where(_MAY_START)).all()


def by_key(conn: Connection, key: str | None, fingerprint: str) -> JobRow | None:
    row = conn.execute(_VISIBLE.where(jobs.c.idempotency_key == key)).first() if key else None
    if row is not None and row.fingerprint != fingerprint:
        raise Conflict("This Idempotency-Key was used for a different request. Send a new key.")
    return row


def check_room(conn: Connection, most: int) -> None:
    """The service's own jobs take none of its callers' room."""
    waiting = (jobs.c.status == "queued", jobs.c.queue != AUTOMATIC_QUEUE)
    if conn.execute(select(func.count()).where(*waiting)).scalar_one() >= most:
        raise Overloaded(f"{most} jobs are already waiting. Retry later, or cancel some.")


def create(
    conn: Connection, kind: str, queue: str, dataset: int | None, options: dict[str, Any]
) -> str:
    """A job that stays unseen until it is accepted."""
    id_ = secrets.token_hex(12)
    counters = {"attempt": 0, "crashes": 0, "cancelling": False, "progress": {"fraction": 0}}
    place = {"id": id_, "kind": kind, "queue": queue, "dataset": dataset, "options": options}
    conn.execute(
        insert(jobs), place | counters | {"status": "uploading", "created_at": times.now()}
    )
    return id_


def accept(
    conn: Connection, id_: str, key: str | None = None, fingerprint: str | None = None
) -> None:
    values = {"status": "queued", "idempotency_key": key, "fingerprint": fingerprint}
    # Its turn counts from now, and not from the start of a long upload.
    conn.execute(update(jobs).where(jobs.c.id == id_).values(created_at=times.now(), **values))


def cancel(db: Database, id_: str) -> None:
    """A job that has begun is left to its worker, which keeps what there is to keep."""
    with db.writing() as conn:
        own = update(jobs).where(jobs.c.id == id_)
        waiting = own.where(jobs.c.status == "queued", jobs.c.started_at.is_(None))
        conn.execute(waiting.values(status="cancelled", finished_at=times.now()))
        conn.execute(own.where(_IS_UNFINISHED).values(cancelling=True))


def remove(conn: Connection, id_: str) -> None:
    conn.execute(delete(jobs).where(jobs.c.id == id_))


def discard(db: Database, id_: str) -> None:
    with db.writing() as conn:
        remove(conn, get(conn, id_).id)


def expire(db: Database, days: float) -> None:
    """Drop old jobs, abandoned uploads, and the overrides that no import needs any more."""
    now = times.now()
    abandoned = (jobs.c.status == "uploading") & (jobs.c.created_at < now - HOUR)
    conditions = {
        jobs: (jobs.c.finished_at < now - int(days * 24 * HOUR)) | abandoned,
        overrides: overrides.c.job.not_in(select(jobs.c.id).where(_IS_UNFINISHED)),
    }
    for table, condition in conditions.items():
        with db.snapshot() as conn:
            is_due = conn.execute(select(*table.primary_key).where(condition).limit(1)).first()
        if is_due:
            with db.writing() as conn:
                conn.execute(delete(table).where(condition))


def claim(db: Database, id_: str, attempt: int, worker: str) -> JobRow | None:
    with db.writing() as conn:
        own = update(jobs).where(jobs.c.id == id_, jobs.c.attempt == attempt, _MAY_START)
        started = func.coalesce(jobs.c.started_at, times.now())
        claimed = conn.execute(own.values(status="running", worker=worker, started_at=started))
        return get(conn, id_) if claimed.rowcount else None


def write(conn: Connection, id_: str, attempt: int, **values: Any) -> None:
    """Fence a worker's transaction: lock the job's row, and check that the attempt still owns
    it."""
    own = update(jobs).where(
        jobs.c.id == id_, jobs.c.attempt == attempt, jobs.c.status == "running"
    )
    if not conn.execute(own.values(values or {"attempt": attempt})).rowcount:
        raise Superseded


def release(conn: Connection, crashed: bool, **equal: Any) -> None:
    """End the attempts at the running jobs with these values. Each job is queued again under its
    next attempt, unless it has kept crashing."""
    values = {"attempt": jobs.c.attempt + 1, "crashes": jobs.c.crashes + int(crashed)}
    running = update(jobs).filter_by(status="running", **equal)
    if conn.execute(running.values(status="queued", worker=None, **values)).rowcount:
        hopeless = update(jobs).where(jobs.c.status == "queued", jobs.c.crashes >= MAX_CRASHES)
        conn.execute(hopeless.values(status="failed", error=_CRASHED, finished_at=times.now()))


def beat(db: Database, worker: str) -> None:
    with db.writing() as conn:
        clock: dict[str, Any] = {"seen_at": literal_column(db.dialect.clock)}
        if not conn.execute(update(workers).where(workers.c.id == worker).values(clock)).rowcount:
            conn.execute(insert(workers).values(id=worker, **clock))


def worker_count(db: Database, timeout: float) -> int:
    with db.snapshot() as conn:
        known = conn.execute(select(func.count()).select_from(workers)).scalar_one()
    return known - len(silent_workers(db, timeout))


def silent_workers(db: Database, seconds: float) -> Sequence[str]:
    silence: Any = literal_column(db.dialect.clock) - workers.c.seen_at
    with db.snapshot() as conn:
        return conn.scalars(select(workers.c.id).where(silence > int(seconds * times.SECOND))).all()


def mark_dead(db: Database, worker: str) -> None:
    """Hand on a worker's jobs. Its row stays until a sweep has freed what DBOS had dealt it."""
    with db.writing() as conn:
        db.dialect.end_sessions(conn, worker)  # it may only be frozen, and still hold locks
        release(conn, crashed=True, worker=worker)
        conn.execute(update(workers).where(workers.c.id == worker).values(seen_at=0))


def forget(db: Database, worker: str) -> None:
    with db.writing() as conn:
        release(conn, crashed=False, worker=worker)
        conn.execute(delete(workers).where(workers.c.id == worker))
