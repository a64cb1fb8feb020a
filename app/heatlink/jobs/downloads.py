"""Files for callers: a job's result, or a dataset's tables. Each is written whole before it is
sent, so a slow download holds no transaction open."""

from pathlib import Path
from typing import Any

import numpy as np
import orjson
from sqlalchemy import Connection

from heatlink.errors import Conflict, Invalid
from heatlink.formats.exports import tables as exports
from heatlink.graph.kinds import Kinds
from heatlink.jobs import stored_factors
from heatlink.jobs.attempt import unpacked_arrays
from heatlink.lists.answers import source_names
from heatlink.schemas.imports import TableExport
from heatlink.schemas.jobs import ResultForm
from heatlink.store import blobs, datasets, ids, links, tables
from heatlink.store.database import Database
from heatlink.store.datasets import DatasetRow
from heatlink.store.jobs import JobRow


def result_of(db: Database, job: JobRow) -> dict[str, Any]:
    data = blobs.read(db, job.id, blobs.RESULT) if job.status in ("succeeded", "cancelled") else b""
    if not data:
        cause = (
            f"failed: {job.error['detail']}"
            if job.error
            else f"is {job.status}, and has no result."
        )
        raise Conflict(f"The job {cause}")
    return dict(orjson.loads(data))


def write_result(db: Database, job: JobRow, wanted: ResultForm, path: Path) -> str:
    """Returns the format written."""
    result, is_export = result_of(db, job), job.kind == "recommendation_export"
    form = wanted.format or ("csv" if is_export else "json")
    if job.kind == "factorization":
        with_cells = form in ("xlsx", "npz") or wanted.part in ("summary", "errors", "predictions")
        stored_factors.load(db, job, result, with_cells or form == "csv").write(
            path, form, wanted.part
        )
    elif wanted.part:
        raise Invalid("Only a factorization has parts.")
    elif form == "json":
        if job.kind == "import":
            del result["position"]
            result |= orjson.loads(
                blobs.read(db, job.id, blobs.PREVIEW) or b'{"preview":[],"warnings":[]}'
            )
        path.write_bytes(orjson.dumps(result))
    elif is_export and form in ("csv", "parquet"):
        lists = unpacked_arrays(blobs.read(db, job.id, blobs.LISTS))
        lists.setdefault("origin", np.zeros(len(lists["item"]), np.uint8))  # 0.1.0 stored none
        sources = source_names(result["algorithm"])
        receipts = blobs.read(db, job.id, blobs.RECEIPTS)
        with db.snapshot() as conn:
            names = _names(conn, datasets.get(conn, job.dataset))
            exports.write_lists(path, form, lists, names, sources, receipts)
    else:
        raise Invalid(f"This job's result does not come as {form}.")
    return form


def write_table(db: Database, dataset: int, wanted: TableExport, path: Path) -> None:
    with db.snapshot() as conn:
        row = datasets.get(conn, dataset)
        if wanted.table == "items":
            exports.write_items(path, wanted.format, _names(conn, row))
        else:
            parts = links.scan(db.dialect, conn, row)
            exports.write_links(
                path, wanted.format, parts, _names(conn, row), Kinds(row.settings["kinds"])
            )


def _names(conn: Connection, row: DatasetRow) -> exports.Names:
    return exports.Names(
        ids.id_pages(conn, tables.users, row.key, range(row.user_keys)),
        ids.id_pages(conn, tables.items, row.key, range(row.item_keys)),
        ids.detail_pages(conn, row.key, range(row.item_keys)),
    )
