"""Import jobs: check the whole file, then write it in short, resumable steps."""

import time
from typing import Any

import orjson

from heatlink.formats.sql import session
from heatlink.formats.tables.items import read_items
from heatlink.formats.tables.links import read_links
from heatlink.formats.tables.opening import open_table
from heatlink.graph.kinds import Kinds
from heatlink.jobs.attempt import Attempt, as_json
from heatlink.jobs.import_steps import ItemSteps, LinkSteps, Written
from heatlink.schemas.imports import ImportOptions
from heatlink.store import blobs, datasets
from heatlink.store.overrides import Overrides

STEP_SECONDS = 0.1
REST_SECONDS = 0.004  # a write that waits for a row in Postgres can be overtaken by the next step
MIN_STEP, MAX_STEP = 500, 200_000
READING_SHARE = 0.3
COUNTED = "added", "existing", "updated", "blocks", "hidden", "position"


def run(attempt: Attempt) -> None:
    options, overrides = attempt.options(ImportOptions), Overrides(attempt.job.id)
    attempt.report(0, stage="reading")
    upload = attempt.download()
    steps: LinkSteps | ItemSteps
    with attempt.db.snapshot() as conn:
        dataset = datasets.get(conn, attempt.job.dataset)
    with session(attempt.folder) as db:
        attempt.interrupt = db.interrupt
        try:
            table = open_table(db, upload, options)
            if options.dry_run:  # so that a caller can choose among them, if it then fails
                attempt.report(0, file_columns=table.names)
                attempt.update(progress=attempt.progress)
            if options.table == "links":
                # As of the job's acceptance, so that a resumed import finds the same rows.
                now, kinds = attempt.job.created_at, Kinds(dataset.settings["kinds"])
                links, report = read_links(table, options, now, kinds)
                steps = LinkSteps(links, overrides)
            else:
                items, report = read_items(table, options)
                stored = dataset.item_keys if options.missing == "hide" else 0
                steps = ItemSteps(items, overrides, table.is_export, stored)
        finally:
            attempt.interrupt = lambda: None
    attempt.check()
    summary = report.summary()
    # These quote the file's ids, so they are kept apart, and not for long.
    attempt.store(
        blobs.PREVIEW, as_json({name: summary.pop(name) for name in ("preview", "warnings")})
    )
    fresh = summary | dict.fromkeys(COUNTED, 0)
    if isinstance(steps, ItemSteps) and options.missing == "hide":
        with attempt.db.snapshot() as conn:
            missing = steps.count_missing(conn, dataset.key)
        fresh["hidden"] = missing if options.dry_run else 0
    result = fresh | orjson.loads(attempt.saved(blobs.RESULT) or as_json(fresh))
    if (
        result["rows_read"] != fresh["rows_read"]
        or report.skipped.items() - result["skipped"].items()
    ):
        result = fresh  # begun by a release that kept other rows, so its position means nothing
    _write_step(attempt, steps, result, 0)  # so that a dry run or a cancellation has a result
    size = 10 * MIN_STEP
    while not options.dry_run and result["position"] < steps.total:
        fitting = size * STEP_SECONDS / _write_step(attempt, steps, result, size)
        size = int(min(max(fitting, MIN_STEP), 2 * size, MAX_STEP))
        time.sleep(REST_SECONDS)


def _write_step(
    attempt: Attempt, steps: LinkSteps | ItemSteps, result: dict[str, Any], size: int
) -> float:
    """Commit some rows together with the result so far, which says where to resume.

    Returns the seconds for which the dataset was locked.
    """
    attempt.check()
    start = result["position"]
    stop = min(start + size, steps.total)
    with attempt.editing() as edit:
        began = time.perf_counter()
        edit.dialect.prepare_for_bulk(edit.conn)
        counts, skipped = steps.write(edit, slice(start, stop)) if size else Written({}, {})
        for reason, count in skipped.items():
            result["skipped"][reason] = result["skipped"].get(reason, 0) + count
        result |= {name: result[name] + count for name, count in counts.items()}
        result |= {"position": stop, "version": edit.seal()}
        blobs.put(edit.conn, attempt.job.id, blobs.RESULT, as_json(result))
        stored = {name: result[name] for name in ("added", "updated", "hidden")}
        fraction = READING_SHARE + (1 - READING_SHARE) * stop / steps.total
        attempt.report(fraction, stage="writing", rows_written=stop, **stored)
    return time.perf_counter() - began
