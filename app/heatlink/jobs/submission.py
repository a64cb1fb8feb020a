"""Accepting a job: its row, upload and idempotency key are durable before the answer."""

import hashlib
from dataclasses import dataclass
from typing import IO, Any

import orjson

from heatlink.schemas.jobs import Kind
from heatlink.store import blobs, jobs
from heatlink.store.database import Database
from heatlink.store.jobs import AUTOMATIC_QUEUE, IMPORT_QUEUE, JobRow

QUEUES = ("quick", IMPORT_QUEUE, "analysis", "search", AUTOMATIC_QUEUE)
"""Each worker has one slot for each queue, so no kind of work waits behind a slower kind."""
QUICK_SECONDS, QUICK_BYTES = 15, 64 << 10


@dataclass
class Submission:
    kind: Kind
    dataset: int | None
    options: dict[str, Any]
    upload: IO[bytes] | None = None
    idempotency_key: str | None = None


def submit(db: Database, job: Submission, max_queued: int) -> JobRow:
    asked = {name: value for name, value in job.options.items() if name != "file"}
    digest, size = hashlib.sha256(orjson.dumps([job.kind, job.dataset, asked])), 0
    while job.upload and (chunk := job.upload.read(blobs.CHUNK)):
        digest.update(chunk)
        size += len(chunk)
    key, fingerprint = job.idempotency_key or None, digest.hexdigest()
    with db.writing() as conn:
        if earlier := jobs.by_key(conn, key, fingerprint):
            return earlier
        jobs.check_room(conn, max_queued)
        id_ = jobs.create(conn, job.kind, _queue(job, size), job.dataset, job.options)
    if job.upload:
        job.upload.seek(0)
        for position in range(-(-size // blobs.CHUNK)):
            chunk = job.upload.read(blobs.CHUNK)
            with db.writing() as conn:
                blobs.append(conn, id_, blobs.UPLOAD, position, chunk)
    with db.writing() as conn:
        db.dialect.serialize(conn)
        if earlier := jobs.by_key(conn, key, fingerprint):
            jobs.remove(conn, id_)
            return earlier
        jobs.check_room(conn, max_queued)
        jobs.accept(conn, id_, key, fingerprint)
        return jobs.get(conn, id_)


def _queue(job: Submission, size: int) -> str:
    options = job.options
    if job.kind == "import":
        return "quick" if options.get("dry_run") else IMPORT_QUEUE
    if job.kind != "factorization":
        return "analysis"
    if options.get("time_limit"):
        return "quick" if options["time_limit"] <= QUICK_SECONDS else "search"
    is_small = 0 < size <= QUICK_BYTES and options.get("generations", 0) <= 1000
    return "quick" if is_small else "search"
