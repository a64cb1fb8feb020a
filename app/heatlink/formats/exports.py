"""Writing links, items and lists as CSV or Parquet, from keys and the tables that name them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from heatlink.arrays import Array
from heatlink.formats.spreadsheet import RISKY
from heatlink.formats.sql import Session, literal, session
from heatlink.times import NO_TIME

Names = Iterable[Mapping[str, Any]]
"""Rows with a `key`, an `id` and, for items, the catalogue fields."""

_FIELDS = (
    "{key: 'INTEGER', id: 'VARCHAR', title: 'VARCHAR', categories: 'VARCHAR[]', "
    "hidden: 'BOOLEAN', attributes: 'JSON'}"
)


def write_links(path: Path, form: str, parts: Iterable[Array], users: Names, items: Names) -> None:
    """`parts` hold rows of (pair, first time, last time)."""
    with session(path.parent) as db:
        _load_names(db, path, form, users=users, items=items)
        db.execute("CREATE TABLE links (pair BIGINT, first_at BIGINT, last_at BIGINT)")
        for part in parts:
            db.register("part", dict(zip("abc", np.ascontiguousarray(part.T), strict=True)))
            db.execute("INSERT INTO links FROM part")
        times = [f"make_timestamptz(nullif({name}, {NO_TIME}))" for name in ("first_at", "last_at")]
        if form == "csv":
            times = [
                f"replace(CAST(({time})::TIMESTAMP AS VARCHAR), ' ', 'T') || 'Z'" for time in times
            ]
        _copy(
            db,
            path,
            form,
            f'SELECT users.id AS "user", items.id AS item, {times[0]} AS first_at, {times[1]}'
            " AS last_at FROM links JOIN users ON users.key = pair >> 32 JOIN items ON"
            " items.key = pair & 4294967295 ORDER BY pair",
        )


def write_items(path: Path, form: str, items: Names) -> None:
    with session(path.parent) as db:
        _load_names(db, path, form, items=items)
        categories = "to_json(categories)" if form == "csv" else "categories"
        fields = (
            f"{categories} AS categories, coalesce(hidden, false) AS hidden,"
            " attributes::VARCHAR AS attributes"
        )
        _copy(db, path, form, f"SELECT id, title, {fields} FROM items ORDER BY key")


def write_lists(
    path: Path, form: str, lists: Mapping[str, Array], users: Names, items: Names
) -> None:
    """`lists` has the columns user, place, item and score. Rows of unnamed keys are left out."""
    with session(path.parent) as db:
        _load_names(db, path, form, users=users, items=items)
        db.register("lists", dict(lists))
        _copy(
            db,
            path,
            form,
            'SELECT users.id AS "user", place AS position, items.id AS item, items.title,'
            " score, if(score > 0, 'diffusion', 'popular') AS source FROM lists JOIN users ON"
            ' users.key = lists."user" JOIN items ON items.key = lists.item ORDER BY'
            " users.key, place",
        )


def _load_names(db: Session, path: Path, form: str, **tables: Names) -> None:
    texts = [
        f"regexp_replace({name}, {literal(RISKY)}, '''\\1') AS {name}" for name in ("id", "title")
    ]
    escaped = f"REPLACE ({', '.join(texts)})" if form == "csv" else ""
    for name, rows in tables.items():
        lines = path.with_name(f"{name}.jsonl")
        with lines.open("wb") as file:
            file.writelines(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)
        source = (
            f"read_json({literal(str(lines))}, format = 'newline_delimited', columns = {_FIELDS})"
        )
        db.execute(f"CREATE TABLE {name} AS SELECT * {escaped} FROM {source}")


def _copy(db: Session, path: Path, form: str, query: str) -> None:
    db.execute(f"COPY ({query}) TO {literal(str(path))} (FORMAT {form})")
