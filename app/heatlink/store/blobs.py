"""A job's upload, checkpoint and results, in chunks, so that no transaction is long."""

from collections.abc import Iterator
from itertools import count

from sqlalchemy import Connection, delete, insert, select

from heatlink import times
from heatlink.schemas.jobs import UNFINISHED
from heatlink.store.database import Database
from heatlink.store.tables import blobs, jobs

CHUNK = 1 << 20
UPLOAD, CHECKPOINT, RESULT, PREVIEW = "upload", "checkpoint", "result", "preview"
FACTORS, ERRORS, UNKNOWN, PICTURE = "factors", "errors", "unknown", "picture"
LISTS, RECEIPTS = "lists", "receipts"
CHECKPOINT_SLOTS = ("checkpoint-a", "checkpoint-b")
"""They take turns, and CHECKPOINT holds the name of the one that is whole."""
SHARED = "shared-"
"""Begins the names of what workers pass to each other."""
PREVIEW_LIFE = 23 * 3600 * times.SECOND


def append(conn: Connection, job: str, name: str, position: int, data: bytes) -> None:
    conn.execute(insert(blobs), {"job": job, "name": name, "position": position, "data": data})


def put(conn: Connection, job: str, name: str, data: bytes) -> None:
    """Replace a small blob within one transaction."""
    for position in positions(data):
        put_chunk(conn, job, name, data, position)


def positions(data: bytes) -> range:
    return range(max(-(-len(data) // CHUNK), 1))


def put_chunk(conn: Connection, job: str, name: str, data: bytes, position: int) -> None:
    """One step of replacing a blob with `data`. The last drops what a longer one has left."""
    is_last = position == positions(data)[-1]
    replaced = blobs.c.position >= position if is_last else blobs.c.position == position
    conn.execute(delete(blobs).where(blobs.c.job == job, blobs.c.name == name, replaced))
    append(conn, job, name, position, data[position * CHUNK : (position + 1) * CHUNK])


def chunk(conn: Connection, job: str, name: str, position: int) -> bytes | None:
    own = blobs.c.job == job, blobs.c.name == name, blobs.c.position == position
    data: bytes | None = conn.scalar(select(blobs.c.data).where(*own))
    return data


def chunks(db: Database, job: str, name: str) -> Iterator[bytes]:
    for position in count():
        with db.snapshot() as conn:
            data = chunk(conn, job, name, position)
        if data is None:
            return
        yield data


def read(db: Database, job: str, name: str) -> bytes:
    """Empty if there is no such blob."""
    return b"".join(chunks(db, job, name))


def purge(db: Database) -> bool:
    """Remove a few chunks that have outlived their use. False if there were none."""
    is_passing = blobs.c.name.in_([UPLOAD, CHECKPOINT, *CHECKPOINT_SLOTS])
    spent = (
        jobs.c.id.is_(None)
        | (
            (is_passing | blobs.c.name.startswith(SHARED))
            & jobs.c.status.not_in([*UNFINISHED, "uploading"])
        )
        | ((blobs.c.name == PREVIEW) & (jobs.c.finished_at < times.now() - PREVIEW_LIFE))
    )
    with db.snapshot() as conn:
        query = select(*blobs.primary_key).outerjoin(jobs, jobs.c.id == blobs.c.job).where(spent)
        found = conn.execute(query.limit(4)).mappings().all()
    if found:
        with db.writing() as conn:
            for key in found:
                conn.execute(delete(blobs).filter_by(**key))
    return bool(found)
