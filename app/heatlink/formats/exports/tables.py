"""Writing links, items and lists as CSV or Parquet, from keys and the tables that name them."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from heatlink.arrays import Array
from heatlink.formats.spreadsheet import RISKY
from heatlink.formats.sql import Session, file_argument, literal, session
from heatlink.graph.kinds import PLAIN, Kinds
from heatlink.graph.links import TRAITS, WEIGHT_UNIT, Links
from heatlink.times import NO_TIME

_ID_PAGES = "{keys: 'INTEGER[]', ids: 'VARCHAR[]'}"
_KINDS = "{mask: 'BIGINT', kind: 'VARCHAR', other_kinds: 'VARCHAR'}"
_RECEIPTS = "{key: 'INTEGER', variant: 'VARCHAR', list_id: 'VARCHAR'}"
Sources = Sequence[tuple[str, str]]
"""By origin: the `source` of an item with no score, and of one with a score."""
_DETAILS = (
    "{key: 'INTEGER', title: 'VARCHAR', categories: 'VARCHAR[]', hidden: 'BOOLEAN', "
    "attributes: 'JSON'}"
)


class Names(NamedTuple):
    """Pages by key, which are read only if they are needed."""

    users: Iterable[Mapping[int, str]]
    items: Iterable[Mapping[int, str]]
    details: Iterable[Mapping[int, Any]]


def write_links(path: Path, form: str, parts: Iterable[Links], names: Names, kinds: Kinds) -> None:
    """The columns of traits are there only if the times do not say all."""
    fields, masks = ("first_at", "last_at", "kinds", "weight", "count"), {PLAIN}
    has_traits = False
    with session(path.parent) as db:
        _load_ids(db, path, form, users=names.users, items=names.items)
        db.execute(f"CREATE TABLE links (pairs BIGINT, {' BIGINT, '.join(fields)} BIGINT)")
        for part in parts:
            present = [
                name for name in ("pairs", *fields) if name not in TRAITS or name in part.traits
            ]
            db.register("part", {name: part.column(name) for name in present})
            db.execute("INSERT INTO links BY NAME FROM part")
            masks.update(np.unique(part.traits.get("kinds", PLAIN)).tolist())
            by_times = 1 + (part.first_at < part.last_at)
            has_traits |= "weight" in part.traits or bool((part.column("count") > by_times).any())
        times = [f"make_timestamptz(nullif({name}, {NO_TIME}))" for name in ("first_at", "last_at")]
        if form == "csv":
            times = [
                f"replace(CAST(({time})::TIMESTAMP AS VARCHAR), ' ', 'T') || 'Z'" for time in times
            ]
        traits = join = ""
        if has_traits or len(masks) > 1:
            rows = [
                {"mask": mask, "kind": kinds.kind_of(mask)}
                | {"other_kinds": "|".join(kinds.names_in(mask)[1:]) or None}
                for mask in masks
            ]
            traits = (
                f", kind, nullif(weight, 0) / {WEIGHT_UNIT} AS weight, coalesce(count, 1) AS count,"
                " other_kinds"
            )
            join = f"JOIN {_staged(path, 'kinds', rows, _KINDS)} ON mask = coalesce(kinds, {PLAIN})"
        query = (
            f'SELECT users.id AS "user", items.id AS item, {times[0]} AS first_at, {times[1]}'
            f" AS last_at {traits} FROM links JOIN users ON users.key = pairs >> 32 JOIN items ON"
            f" items.key = pairs & 4294967295 {join} ORDER BY pairs"
        )
        _copy(db, path, form, query)


def write_items(path: Path, form: str, names: Names) -> None:
    with session(path.parent) as db:
        _load_ids(db, path, form, items=names.items)
        _load_details(db, path, form, names.details)
        categories = "to_json(categories)" if form == "csv" else "categories"
        fields = (
            f"{categories} AS categories, coalesce(hidden, false) AS hidden,"
            " attributes::VARCHAR AS attributes"
        )
        query = f"SELECT id, title, {fields} FROM items LEFT JOIN details USING (key) ORDER BY key"
        _copy(db, path, form, query)


def write_lists(
    path: Path,
    form: str,
    lists: Mapping[str, Array],
    names: Names,
    sources: Sources,
    receipts: bytes,
) -> None:
    """`lists` has the columns user or source, place, item, score and origin. Rows of unnamed keys
    are left out. Any `receipts` are JSON Lines, by user."""
    with session(path.parent) as db:
        _load_ids(db, path, form, items=names.items)
        _load_details(db, path, form, names.details)
        db.register("lists", dict(lists))
        if "user" in lists:
            _load_ids(db, path, form, users=names.users)
            head = '"user", place AS position, items.id AS item'
            subjects = 'users AS subjects ON subjects.key = lists."user"'
        else:
            head = 'item, place AS position, items.id AS "similar"'
            subjects = "items AS subjects ON subjects.key = lists.source"
        cases = (f"WHEN {n} THEN if(score > 0, '{b}', '{a}')" for n, (a, b) in enumerate(sources))
        tail = join = ""
        if receipts:
            (file := path.with_name("receipts.jsonl")).write_bytes(receipts)
            tail = ", variant, list_id"
            join = f"JOIN {_json_lines(file, _RECEIPTS)} AS receipts ON receipts.key = subjects.key"
        query = (
            f"SELECT subjects.id AS {head}, title, score, CASE origin {' '.join(cases)} END AS"
            f" source {tail} FROM lists JOIN {subjects} JOIN items ON items.key = lists.item {join}"
            " LEFT JOIN details ON details.key = lists.item ORDER BY subjects.key, place"
        )
        _copy(db, path, form, query)


def _load_ids(db: Session, path: Path, form: str, **tables: Iterable[Mapping[int, str]]) -> None:
    for name, pages in tables.items():
        rows = ({"keys": [*page], "ids": [*page.values()]} for page in pages)
        db.execute(
            f"CREATE TABLE {name} AS SELECT key, {_inert('id', form)} FROM (SELECT unnest(keys) AS"
            f" key, unnest(ids) AS id FROM {_staged(path, name, rows, _ID_PAGES)})"
        )


def _load_details(db: Session, path: Path, form: str, pages: Iterable[Mapping[int, Any]]) -> None:
    rows = ({"key": key, **found._asdict()} for page in pages for key, found in page.items())
    source = _staged(path, "details", rows, _DETAILS)
    db.execute(f"CREATE TABLE details AS SELECT * REPLACE ({_inert('title', form)}) FROM {source}")


def _inert(column: str, form: str) -> str:
    """In a CSV file, text that a spreadsheet will not run."""
    escaped = f"regexp_replace({column}, {literal(RISKY)}, '''\\1')"
    return f"{escaped if form == 'csv' else column} AS {column}"


def _staged(path: Path, name: str, rows: Iterable[dict[str, Any]], columns: str) -> str:
    """SQL that reads `rows`, from a file beside `path`."""
    lines = path.with_name(f"{name}.jsonl")
    with lines.open("wb") as file:
        file.writelines(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)
    return _json_lines(lines, columns)


def _json_lines(file: Path, columns: str) -> str:
    return f"read_json({file_argument(file)}, format = 'newline_delimited', columns = {columns})"


def _copy(db: Session, path: Path, form: str, query: str) -> None:
    db.execute(f"COPY ({query}) TO {literal(str(path))} (FORMAT {form})")
