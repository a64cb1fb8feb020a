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

_DATASET_NAME = select(datasets.c.name).where(datasets.c.key == jobs.c.dataset).scalar_subquery()
_VISIBLE = select(jobs, _DATASET_NAME.label("dataset_name")).where(jobs.c.status != "uploading")
_IN_TURN = select(
    *jobs.c["id", "kind", "dataset", "queue", "status", "attempt", "worker"]
).order_by(jobs.c.created_at)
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


def any_unfinished(conn: Connection, dataset: int, *queues: str) -> bool:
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


def requeue(conn: Connection, id_: str, attempt: int, crashed: bool) -> None:
    """End an attempt. The job resumes, unless it has kept crashing."""
    own = update(jobs).where(jobs.c.id == id_, _IS_UNFINISHED)
    values = {
        "status": "queued",
        "attempt": attempt + 1,
        "worker": None,
        "crashes": jobs.c.crashes + int(crashed),
    }
    conn.execute(own.where(jobs.c.attempt == attempt).values(values))
    error = problem_document(
        500,
        f"The job's process died {MAX_CRASHES} times in a row, most likely for lack of memory. "
        "Give the worker more, or send less. Its log may have the cause.",
    )
    conn.execute(
        own.where(jobs.c.crashes >= MAX_CRASHES).values(
            status="failed", error=error, finished_at=times.now()
        )
    )


def beat(db: Database, worker: str) -> None:
    with db.writing() as conn:
        clock: dict[str, Any] = {"seen_at": literal_column(db.dialect.clock)}
        if not conn.execute(update(workers).where(workers.c.id == worker).values(clock)).rowcount:
            conn.execute(insert(workers).values(id=worker, **clock))


def silent_workers(db: Database, seconds: float) -> Sequence[str]:
    silence: Any = literal_column(db.dialect.clock) - workers.c.seen_at
    with db.snapshot() as conn:
        return conn.scalars(select(workers.c.id).where(silence > int(seconds * times.SECOND))).all()


def release(conn: Connection, worker: str, crashed: bool) -> None:
    """Hand on a worker's jobs."""
    held = select(jobs.c.id, jobs.c.attempt).where(
        jobs.c.status == "running", jobs.c.worker == worker
    )
    for id_, attempt in conn.execute(held).all():
        requeue(conn, id_, attempt, crashed)


def mark_dead(db: Database, worker: str) -> None:
    """Its row stays, so that the next sweep frees whatever else the queue had dealt it."""
    with db.writing() as conn:
        release(conn, worker, crashed=True)
        conn.execute(update(workers).where(workers.c.id == worker).values(seen_at=0))


def retire(db: Database, worker: str, crashed: bool) -> None:
    with db.writing() as conn:
        if crashed:  # it may only be frozen, with locks on its jobs and their datasets
            db.dialect.end_sessions(conn, worker)
        release(conn, worker, crashed)
        conn.execute(delete(workers).where(workers.c.id == worker))
