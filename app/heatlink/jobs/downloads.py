"""Files for callers: a job's result, or a dataset's tables. Each is written whole before it is
sent, so a slow download holds no transaction open."""

from pathlib import Path
from typing import Any

import numpy as np
import orjson
from sqlalchemy import Connection

from heatlink.errors import Conflict, Invalid
from heatlink.factorization.bits import unpack
from heatlink.formats import exports
from heatlink.formats.factors import FactorFiles
from heatlink.graph.kinds import Kinds
from heatlink.jobs.attempt import unpacked_arrays
from heatlink.lists.answers import source_names
from heatlink.schemas.imports import TableExport
from heatlink.schemas.jobs import ResultForm
from heatlink.store import blobs, datasets, ids, links, tables
from heatlink.store.database import Database
from heatlink.store.datasets import DatasetRow
from heatlink.store.jobs import JobRow


def write_result(db: Database, job: JobRow, wanted: ResultForm, path: Path) -> str:
    """Returns the format written."""
    data = blobs.read(db, job.id, blobs.RESULT) if job.status in ("succeeded", "cancelled") else b""
    if not data:
        cause = (
            f"failed: {job.error['detail']}"
            if job.error
            else f"is {job.status}, and has no result."
        )
        raise Conflict(f"The job {cause}")
    result, is_export = orjson.loads(data), job.kind == "recommendation_export"
    form = wanted.format or ("csv" if is_export else "json")
    if job.kind == "factorization":
        _write_factorization(db, job, result, form, wanted.part, path)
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
        lists = _arrays(db, job, blobs.LISTS)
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


def _write_factorization(
    db: Database, job: JobRow, summary: dict[str, Any], form: str, part: str | None, path: Path
) -> None:
    if form == "png":
        if part:
            raise Invalid("The picture shows the whole result. Drop part, or choose csv.")
        path.write_bytes(blobs.read(db, job.id, blobs.PICTURE))
        return
    if job.dataset is not None:  # the stored labels are keys, so an erased user has none
        for name, table in (("row_labels", tables.users), ("column_labels", tables.items)):
            with db.snapshot() as conn:
                known = ids.read_ids(conn, table, job.dataset, range(max(summary[name]) + 1))
            summary[name] = [known.get(key) for key in summary[name]]
    factors = _arrays(db, job, blobs.FACTORS)
    members = [
        unpack(factors[side], size)
        for side, size in zip(("rows", "columns"), summary["shape"], strict=True)
    ]
    needs_errors = part == "errors" or (part is None and form in ("xlsx", "npz"))
    errors = _arrays(db, job, blobs.ERRORS)["cells"] if needs_errors else np.empty((0, 3), np.int32)
    FactorFiles(summary, members, errors).write(path, form, part)


def _arrays(db: Database, job: JobRow, name: str) -> dict[str, Any]:
    return unpacked_arrays(blobs.read(db, job.id, name))


def _names(conn: Connection, row: DatasetRow) -> exports.Names:
    return exports.Names(
        ids.id_pages(conn, tables.users, row.key, range(row.user_keys)),
        ids.id_pages(conn, tables.items, row.key, range(row.item_keys)),
        ids.detail_pages(conn, row.key, range(row.item_keys)),
    )
