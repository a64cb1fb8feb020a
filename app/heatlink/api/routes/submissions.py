"""Submitting jobs, and exporting tables."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import File, Header, Query, Response, UploadFile
from pydantic import BaseModel

from heatlink.api.call import Call
from heatlink.api.files import BINARY, file_response
from heatlink.api.routes.jobs import shown
from heatlink.api.routing import DATASET, Name, new_router
from heatlink.errors import Invalid
from heatlink.jobs import downloads
from heatlink.jobs.submission import Submission, submit
from heatlink.schemas.evaluations import EvaluationOptions, SplitOptions, TuningOptions
from heatlink.schemas.factorizations import (
    MAX_MATRIX_BYTES,
    FactorizationOptions,
    FileFactorization,
)
from heatlink.schemas.imports import MAX_TABLE_BYTES, ImportOptions, TableExport
from heatlink.schemas.jobs import Job, Kind
from heatlink.schemas.recommendations import ExportOptions, Shaping
from heatlink.store import jobs

router = new_router("Submitting jobs", "")
_ACCEPTED: dict[str, Any] = {"status_code": 202, "response_model": Job}
_FILE: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": BINARY}}}
Key = Annotated[
    str | None, Header(alias="Idempotency-Key", max_length=200, description="Makes a retry safe.")
]


class ImportForm(ImportOptions):
    file: UploadFile


class FactorizationForm(FileFactorization):
    file: UploadFile


@router.post(f"{DATASET}/imports", max_body_size=MAX_TABLE_BYTES, **_ACCEPTED)
async def import_file(
    call: Call, dataset: Name, form: Annotated[ImportForm, File()], key: Key = None
) -> Any:
    """Import links or items from CSV, TSV, `::` or pipe files, JSON Lines, Parquet or xlsx."""
    live = await call.dataset(dataset)
    options = _given(form) | {"file": _name_of(form.file)}
    return await _accept(call, Submission("import", live.key, options, form.file.file, key))


@router.post("/v1/factorizations", max_body_size=MAX_MATRIX_BYTES, **_ACCEPTED)
async def factorize_file(
    call: Call, form: Annotated[FactorizationForm, File()], key: Key = None
) -> Any:
    """Find the Boolean factors of an uploaded binary matrix."""
    name = _name_of(form.file)
    options = _given(form) | {"file": name, "suffixes": Path(name).suffixes[-2:]}
    return await _accept(call, Submission("factorization", None, options, form.file.file, key))


@router.post(f"{DATASET}/factorizations", **_ACCEPTED)
async def factorize_dataset(
    call: Call, dataset: Name, options: FactorizationOptions | None = None, key: Key = None
) -> Any:
    """Find taste groups: the Boolean factors of the dataset's own links."""
    return await _accept_for(call, "factorization", dataset, options, key)


@router.post(f"{DATASET}/evaluations", **_ACCEPTED)
async def evaluate(
    call: Call, dataset: Name, options: EvaluationOptions | None = None, key: Key = None
) -> Any:
    """Measure candidates' accuracy, popularity and diversity on held-out links."""
    return await _accept_for(call, "evaluation", dataset, options, key)


@router.post(f"{DATASET}/tunings", **_ACCEPTED)
async def tune(
    call: Call, dataset: Name, options: TuningOptions | None = None, key: Key = None
) -> Any:
    """Find an algorithm's best parameters, and adopt them if asked."""
    return await _accept_for(call, "tuning", dataset, options, key)


@router.post(f"{DATASET}/recommendation-exports", **_ACCEPTED)
async def export_recommendations(
    call: Call, dataset: Name, options: ExportOptions | None = None, key: Key = None
) -> Any:
    """Every user's list, or every item's similar items. Fetch the result as CSV or Parquet."""
    if options and (options.explain or options.with_attributes):
        raise Invalid(
            "An export has no columns for explain or with_attributes. Use the batch call."
        )
    if options and options.min_version:
        await call.state_of(dataset, options.min_version)
    return await _accept_for(call, "recommendation_export", dataset, options, key)


@router.get(f"{DATASET}/export", tags=["Datasets"], **_FILE)
async def export_table(
    call: Call, dataset: Name, wanted: Annotated[TableExport, Query()]
) -> Response:
    """The links or the items, of one version. Importing the file restores the table."""
    live = await call.dataset(dataset)

    def write(path: Path) -> str:
        downloads.write_table(call.service.db, live.key, wanted, path)
        return wanted.format

    return await file_response(call, f"{dataset}-{wanted.table}", write)


def _name_of(file: UploadFile) -> str:
    return "".join(filter(str.isprintable, (file.filename or "")[-200:]))


def _given(options: BaseModel | None) -> dict[str, Any]:
    if options is None:
        return {}
    # Over a placement, a value counts even if it is the default.
    is_placed = isinstance(options, Shaping) and bool(options.placement)
    return options.model_dump(
        mode="json", exclude={"file"}, exclude_unset=True, exclude_defaults=not is_placed
    )


async def _accept_for(
    call: Call, kind: Kind, dataset: str, options: BaseModel | None, key: str | None
) -> Any:
    live, given = await call.dataset(dataset), _given(options)
    if isinstance(options, SplitOptions) and options.probe_dataset:
        given["probe_key"] = (await call.dataset(options.probe_dataset)).key
    if isinstance(options, Shaping) and (options.placement or options.attribute_needs):
        state = await call.service.state(live)
        if options.placement:
            state.placements.require(options.placement)
        importing = partial(jobs.any_unfinished, dataset=live.key, queues=[jobs.IMPORT_QUEUE])
        if not await call.service.read(importing):
            state.items.check(options)
    return await _accept(call, Submission(kind, live.key, given, None, key))


async def _accept(call: Call, submission: Submission) -> Any:
    db, most = call.service.db, call.service.settings.max_queued_jobs
    job = await call.service.blocking.run(lambda: submit(db, submission, most))
    headers = {"Location": f"{call.scope['root_path']}/v1/jobs/{job.id}"}
    body = Job.model_validate(await shown(call, job)).model_dump_json()
    return Response(body, 202, headers, "application/json")
