"""Following, cancelling and deleting jobs, and fetching their results."""

import asyncio
import contextlib
import time
from typing import Annotated, Any

from fastapi import Path, Query, Response

from heatlink import times
from heatlink.api.access import Role
from heatlink.api.call import Call
from heatlink.api.files import BINARY, file_response
from heatlink.api.routing import new_router, open_to
from heatlink.errors import Invalid, NotFound
from heatlink.jobs import downloads, stored_factors
from heatlink.schemas.evaluations import EvaluationResult, TuningResult
from heatlink.schemas.factorizations import (
    AssignedRows,
    FactorizationPart,
    FactorizationResult,
    NewRows,
)
from heatlink.schemas.imports import ImportResult
from heatlink.schemas.jobs import UNFINISHED, Job, JobPage, JobSearch, ResultForm, Wait
from heatlink.schemas.recommendations import ExportResult
from heatlink.store import jobs
from heatlink.store.jobs import JobRow

router = new_router("Jobs", "/v1/jobs")
JobId = Annotated[str, Path(pattern=r"^[\w-]{1,64}$")]
_INTERNAL = {"file", "suffixes", "probe_key"}  # among a job's stored options
Result = (
    ImportResult
    | FactorizationResult
    | EvaluationResult
    | TuningResult
    | ExportResult
    | FactorizationPart
)


@router.get("", response_model=JobPage)
async def list_jobs(call: Call, search: Annotated[JobSearch, Query()]) -> Any:
    """Jobs, newest first."""
    dataset = (await call.dataset(search.dataset)).key if search.dataset else None
    created_at, _, id_ = (search.cursor or "").partition("-")
    if search.cursor and not (
        created_at.isascii() and created_at.isdecimal() and len(created_at) < 19
    ):
        raise Invalid("cursor must be the `next` of the page before.")
    before = (int(created_at), id_) if search.cursor else None
    filters = {"dataset": dataset, "kind": search.kind, "status": search.status}
    rows = await call.service.read(
        lambda conn: jobs.page(conn, before, search.limit + 1, **filters)
    )
    cursor = f"{rows[-2].created_at}-{rows[-2].id}" if len(rows) > search.limit else None
    return {"jobs": [await shown(call, row) for row in rows[: search.limit]], "next": cursor}


@router.get("/{id}", response_model=Job)
async def get_job(call: Call, id: JobId, wait: Annotated[Wait, Query()]) -> Any:
    """A job's status and progress, at once or when it ends."""
    return await shown(call, await _ended(call, id, wait.wait))


@router.get("/{id}/result", response_model=Result, responses={200: {"content": BINARY}})
async def get_result(call: Call, id: JobId, form: Annotated[ResultForm, Query()]) -> Response:
    """What the job made. 409 while there is none."""
    job = await _ended(call, id, 0)
    await _hear_of(call, job)
    name = f"{form.part or job.kind}-{job.id[:8]}"
    return await file_response(
        call, name, lambda path: downloads.write_result(call.service.db, job, form, path)
    )


@router.post("/{id}/assign", response_model=AssignedRows)
@open_to(Role.READ)
async def assign_rows(call: Call, id: JobId, body: NewRows) -> Any:
    """Choose a factorization's factors for new rows, under its own prices and limits."""
    job, db = await _ended(call, id, 0), call.service.db
    if job.kind != "factorization":
        raise Invalid(f"Only a factorization can assign rows, and this job is of kind {job.kind}.")

    def work() -> Any:
        return stored_factors.load(db, job, downloads.result_of(db, job), False).assign(body.rows)

    return {"rows": await call.service.downloading.run(work)}


@router.post("/{id}/cancel", response_model=Job)
async def cancel_job(call: Call, id: JobId) -> Any:
    """Stop a job. A factorization keeps its best result, and an import the steps it has written."""
    await call.service.blocking.run(lambda: jobs.cancel(call.service.db, id))
    return await shown(call, await _ended(call, id, 1))


@router.delete("/{id}", status_code=204)
async def delete_job(call: Call, id: JobId) -> None:
    """Delete a job with its upload and result. If it is running, it stops."""
    await call.service.blocking.run(lambda: jobs.discard(call.service.db, id))


async def _hear_of(call: Call, job: JobRow) -> None:
    """A job is reported as ended only once this process has applied what it wrote."""
    if job.version and job.status not in UNFINISHED:
        with contextlib.suppress(NotFound):
            (await call.service.find(job.dataset_name)).hear_of(job.version)


async def shown(call: Call, job: JobRow) -> dict[str, Any]:
    await _hear_of(call, job)
    moments = {
        name: times.from_micros(getattr(job, name))
        for name in ("created_at", "started_at", "finished_at")
    }
    facts = {
        name: getattr(job, name)
        for name in ("id", "kind", "status", "progress", "error", "version")
    }
    options = {name: value for name, value in job.options.items() if name not in _INTERNAL}
    origin = {"file": job.options.get("file"), "automatic": job.queue == jobs.AUTOMATIC_QUEUE}
    return facts | moments | origin | {"dataset": job.dataset_name, "options": options}


async def _ended(call: Call, id_: str, seconds: float) -> JobRow:
    began = time.monotonic()
    while True:
        job = await call.service.read(lambda conn: jobs.get(conn, id_))
        waited = time.monotonic() - began
        if job.status not in UNFINISHED or waited >= seconds or call.service.draining:
            return job
        await asyncio.sleep(min(0.02 + waited / 20, 0.25, seconds - waited))
