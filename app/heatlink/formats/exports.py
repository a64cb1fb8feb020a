"""Writing links, items and lists as CSV or Parquet, from keys and the tables that name them."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from heatlink.arrays import Array
from heatlink.formats.spreadsheet import RISKY
from heatlink.formats.sql import Session, file_argument, literal, session
from heatlink.graph.links import Links
from heatlink.times import NO_TIME

_ID_PAGES = "{keys: 'INTEGER[]', ids: 'VARCHAR[]'}"
_DETAILS = (
    "{key: 'INTEGER', title: 'VARCHAR', categories: 'VARCHAR[]', hidden: 'BOOLEAN', "
    "attributes: 'JSON'}"
)


class Names(NamedTuple):
    """Pages by key, which are read only if they are needed."""

    users: Iterable[Mapping[int, str]]
    items: Iterable[Mapping[int, str]]
    details: Iterable[Mapping[int, Any]]


def write_links(path: Path, form: str, parts: Iterable[Links], names: Names) -> None:
    with session(path.parent) as db:
        _load_ids(db, path, form, users=names.users, items=names.items)
        db.execute("CREATE TABLE links (pair BIGINT, first_at BIGINT, last_at BIGINT)")
        for part in parts:
            db.register(
                "part", {"pair": part.pairs, "first_at": part.first_at, "last_at": part.last_at}
            )
            db.execute("INSERT INTO links BY NAME FROM part")
        times = [f"make_timestamptz(nullif({name}, {NO_TIME}))" for name in ("first_at", "last_at")]
        if form == "csv":
            times = [
                f"replace(CAST(({time})::TIMESTAMP AS VARCHAR), ' ', 'T') || 'Z'" for time in times
            ]
        query = (
            f'SELECT users.id AS "user", items.id AS item, {times[0]} AS first_at, {times[1]}'
            " AS last_at FROM links JOIN users ON users.key = pair >> 32 JOIN items ON"
            " items.key = pair & 4294967295 ORDER BY pair"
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


def write_lists(path: Path, form: str, lists: Mapping[str, Array], names: Names) -> None:
    """`lists` has the columns user, place, item and score. Rows of unnamed keys are left out."""
    with session(path.parent) as db:
        _load_ids(db, path, form, users=names.users, items=names.items)
        _load_details(db, path, form, names.details)
        db.register("lists", dict(lists))
        query = (
            'SELECT users.id AS "user", place AS position, items.id AS item, title,'
            " score, if(score > 0, 'diffusion', 'popular') AS source FROM lists JOIN users ON"
            ' users.key = lists."user" JOIN items ON items.key = lists.item'
            " LEFT JOIN details ON details.key = lists.item ORDER BY users.key, place"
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
    return f"read_json({file_argument(lines)}, format = 'newline_delimited', columns = {columns})"


def _copy(db: Session, path: Path, form: str, query: str) -> None:
    db.execute(f"COPY ({query}) TO {literal(str(path))} (FORMAT {form})")
