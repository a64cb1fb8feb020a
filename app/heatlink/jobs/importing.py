"""Import jobs: check the whole file, then write it in short, resumable steps."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import orjson

from heatlink.arrays import Array
from heatlink.formats.items import Items, read_items
from heatlink.formats.links import Links, read_links
from heatlink.formats.sql import session
from heatlink.formats.tables import open_table
from heatlink.graph.pairs import paired
from heatlink.jobs.attempt import Attempt, as_json
from heatlink.schemas.imports import ImportOptions
from heatlink.store import blobs, erasures, ids, links, log, tables
from heatlink.store.log import Edit

STEP_SECONDS = 0.05
MIN_STEP, MAX_STEP = 500, 200_000
ITEMS_PER_STEP = 5000
READING_SHARE = 0.3

Write = Callable[[Edit, int, int, dict[str, Any]], int]
"""Stores the rows from one position to another, and returns how many were new."""


def run(attempt: Attempt) -> None:
    options = attempt.options(ImportOptions)
    attempt.report(0, stage="reading")
    upload = attempt.download()
    with session(attempt.folder) as db:
        attempt.interrupt = db.interrupt
        try:
            table = open_table(db, upload, options)
            found, report = (read_links if options.table == "links" else read_items)(table, options)
        finally:
            attempt.interrupt = lambda: None
    attempt.check()
    summary = report.summary()
    # These quote the file's ids, so they are kept apart, and not for long.
    attempt.store(
        blobs.PREVIEW, as_json({name: summary.pop(name) for name in ("preview", "warnings")})
    )
    result = summary | {"added": 0, "existing": 0, "position": 0}
    result = orjson.loads(attempt.saved(blobs.RESULT) or as_json(result))
    if options.dry_run:
        _save(attempt, result)
    elif isinstance(found, Links):
        writer = _LinkWriter(attempt.job.id, found)
        if not result["position"]:
            _save(attempt, result)  # so that a cancellation has a result
            writer.create_items(attempt)
        _write_in_steps(attempt, len(found.users), writer.write, result)
    else:
        _write_in_steps(attempt, len(found), _item_writer(found), result)


def _save(attempt: Attempt, result: dict[str, Any]) -> None:
    """The result before any row is written."""
    _write_in_steps(attempt, 0, lambda *step: 0, result)


def _write_in_steps(attempt: Attempt, total: int, write: Write, result: dict[str, Any]) -> None:
    """Each step commits its rows together with the result so far, which says where to resume."""
    step = 10 * MIN_STEP
    while True:
        attempt.check()
        start = result["position"]
        stop = min(start + step, total)
        with attempt.editing() as edit:
            began = time.perf_counter()
            result["added"] += write(edit, start, stop, result) if stop > start else 0
            existing = stop - result["added"] - result["skipped"].get("user_deleted", 0)
            result |= {"position": stop, "existing": existing, "version": edit.seal()}
            blobs.put(edit.conn, attempt.job.id, blobs.RESULT, as_json(result))
            fraction = READING_SHARE + (1 - READING_SHARE) * stop / max(total, 1)
            attempt.report(fraction, stage="writing", added=result["added"], rows_written=stop)
        if stop == total:
            return
        fitting = step * STEP_SECONDS / (time.perf_counter() - began)
        step = int(min(max(fitting, MIN_STEP), 2 * step, MAX_STEP))


def _item_writer(items: Items) -> Write:
    listed = list(items.items())
    return lambda edit, start, stop, result: ids.describe_items(edit, dict(listed[start:stop]))


class _LinkWriter:
    """Writes user by user, so that the table's index grows at its end."""

    def __init__(self, job: str, found: Links) -> None:
        self._job, self._found = job, found
        self._order = _by_user(found.users)
        self._item_keys, self._version = np.full(len(found.item_ids), -1), -1

    def create_items(self, attempt: Attempt) -> None:
        """In the file's order, which fills their table faster than meeting them user by user."""
        used = np.flatnonzero(np.bincount(self._found.items))
        for start in range(0, len(used), ITEMS_PER_STEP):
            attempt.check()
            with attempt.editing() as edit:
                self._keys_of_items(edit, used[start : start + ITEMS_PER_STEP])
                self._version = edit.seal()

    def write(self, edit: Edit, start: int, stop: int, result: dict[str, Any]) -> int:
        found, rows = self._found, self._order[start:stop]
        if erased := erasures.digests(edit.conn, self._job):
            codes = np.unique(found.users[rows]).tolist()
            gone = [
                code for code in codes if erasures.digest(self._job, found.user_ids[code]) in erased
            ]
            rows = rows[~np.isin(found.users[rows], gone)]
            if dropped := stop - start - len(rows):
                result["skipped"]["user_deleted"] = (
                    result["skipped"].get("user_deleted", 0) + dropped
                )
        first_new_user, users = edit.next_key["users"], found.users[rows]
        is_first = np.diff(users, prepend=-1) != 0
        user_keys = _keys(edit, tables.users, found.user_ids, users[is_first])[
            np.cumsum(is_first) - 1
        ]
        pairs = paired(user_keys, self._keys_of_items(edit, found.items[rows]))
        added = links.add(
            edit, np.column_stack((pairs, found.first[rows], found.last[rows])), first_new_user
        )
        self._version = edit.seal()
        return len(added)

    def _keys_of_items(self, edit: Edit, codes: Array) -> Array:
        """Keys are remembered from step to step, but not those of items that may have gone."""
        changed = None if self._version < 0 else log.items_changed_since(edit, self._version)
        if changed is None or len(changed):
            self._item_keys[
                slice(None) if changed is None else np.isin(self._item_keys, changed)
            ] = -1
        unknown = np.unique(codes[self._item_keys[codes] < 0])
        self._item_keys[unknown] = _keys(edit, tables.items, self._found.item_ids, unknown)
        return np.asarray(self._item_keys[codes])


def _keys(edit: Edit, table: Any, names: list[str], codes: Array) -> Array:
    wanted = [names[code] for code in codes.tolist()]
    keys = ids.ensure_keys(edit, table, wanted)
    return np.array([keys[id_] for id_ in wanted], np.int64)


def _by_user(users: Array) -> Array:
    """A stable order. Sorting packed numbers is several times faster than an argsort."""
    packed = users.astype(np.int64) << 32
    packed |= np.arange(len(users), dtype=np.uint32)
    packed.sort()
    return packed.astype(np.uint32)
