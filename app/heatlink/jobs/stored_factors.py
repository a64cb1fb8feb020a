"""A factorization's result in the database."""

from typing import Any

from heatlink.arrays import Array
from heatlink.factorization.bits import Factors
from heatlink.jobs.attempt import Attempt, packed_arrays, unpacked_arrays
from heatlink.jobs.factor_result import NO_CELLS, NO_LINES, FactorResult, unpacked
from heatlink.schemas.factorizations import FactorizationOptions
from heatlink.store import blobs, ids, tables
from heatlink.store.database import Database
from heatlink.store.jobs import JobRow


def store(attempt: Attempt, result: FactorResult) -> None:
    attempt.store(blobs.FACTORS, packed_arrays(**result.factors._asdict()))
    attempt.store(blobs.ERRORS, packed_arrays(cells=result.errors))
    attempt.store(blobs.UNKNOWN, packed_arrays(rows=result.unknown))
    attempt.store(blobs.PICTURE, result.picture)
    attempt.store_result(result.facts)


def load(db: Database, job: JobRow, facts: dict[str, Any], with_cells: bool) -> FactorResult:
    def arrays(name: str) -> dict[str, Array]:
        return unpacked_arrays(data) if (data := blobs.read(db, job.id, name)) else {}

    if "false_positive_weight" not in facts:  # 0.1.0 stored neither this nor the unknown cells
        given = FactorizationOptions.model_validate(job.options, extra="ignore")
        weight = None if given.adds_no_ones else given.false_positive_weight or 1
        facts |= {"false_positive_weight": weight, "max_factors_per_row": None}
    if job.dataset is not None:
        facts |= _names(db, job.dataset, facts["row_labels"], facts["column_labels"])
    members = unpacked(Factors(**arrays(blobs.FACTORS)), facts["shape"])
    errors = arrays(blobs.ERRORS)["cells"] if with_cells else NO_CELLS
    unknown = arrays(blobs.UNKNOWN).get("rows", NO_LINES) if with_cells else NO_LINES
    return FactorResult(facts, members, errors, unknown, blobs.read(db, job.id, blobs.PICTURE))


def _names(db: Database, dataset: int, users: list[int], items: list[int]) -> dict[str, Any]:
    """The stored labels are keys, so an erased user has none."""
    with db.snapshot() as conn:
        user_ids = ids.read_ids(conn, tables.users, dataset, range(max(users) + 1))
        item_ids = ids.read_ids(conn, tables.items, dataset, range(max(items) + 1))
        details = ids.read_details(conn, dataset, range(max(items) + 1))
    return {
        "row_labels": [*map(user_ids.get, users)],
        "column_labels": [*map(item_ids.get, items)],
        "column_titles": [details.get(key, ids.NO_DETAILS).title for key in items],
    }
