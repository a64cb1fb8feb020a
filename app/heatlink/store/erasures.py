"""Keeps an import that was accepted before a user's deletion from bringing the user back."""

import hashlib

from sqlalchemy import Connection, delete, insert, select

from heatlink.schemas.jobs import UNFINISHED
from heatlink.store.log import Edit
from heatlink.store.tables import erasures, jobs


def digest(job: str, user: str) -> str:
    return hashlib.sha256(f"{job}:{user}".encode()).hexdigest()


def remember(edit: Edit, user: str) -> None:
    unfinished = select(jobs.c.id).where(
        jobs.c.status.in_(UNFINISHED),
        jobs.c.kind == "import",
        jobs.c.dataset == edit.dataset,
    )
    for job in edit.conn.scalars(unfinished).all():
        row = {"job": job, "digest": digest(job, user)}
        edit.conn.execute(delete(erasures).filter_by(**row))
        edit.conn.execute(insert(erasures), row)


def digests(conn: Connection, job: str) -> set[str]:
    return set(conn.scalars(select(erasures.c.digest).where(erasures.c.job == job)))
