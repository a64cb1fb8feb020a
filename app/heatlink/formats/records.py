"""Parquet and JSON Lines, whose columns have names, as SQL that gives each column as text."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from heatlink.errors import Invalid
from heatlink.formats.sql import Session, file_argument, identifier, literal

MAX_ROWS = 1 << 28
_NESTED = re.compile(r"[\[]|^STRUCT|^MAP")


class Records(NamedTuple):
    names: list[str]
    relation: str
    """With the columns c0, c1, … A nested value is JSON."""
    size: int = 0
    """The number of rows, if the file states it."""


def of_parquet(db: Session, path: Path) -> Records:
    source = f"read_parquet({file_argument(path)})"
    described = [row[:2] for row in fetched(db, f"DESCRIBE FROM {source}")]
    [(count,)] = fetched(db, f"SELECT count(*) FROM {source}")
    if count > MAX_ROWS:
        raise Invalid(f"The file declares {count:,} rows, and the limit is {MAX_ROWS:,}.")
    texts = [_as_text(identifier(name), kind) for name, kind in described]
    return Records([name for name, _ in described], _relation(texts, source), count)


def of_json(db: Session, path: Path) -> Records:
    """Read as JSON values, so that no id is taken for a number or a date."""
    source = f"read_json_objects({file_argument(path)}, format = 'auto')"
    keys = f"SELECT DISTINCT unnest(json_keys(json)) FROM {source} ORDER BY 1"
    names = [name for (name,) in fetched(db, keys)]
    pointers = ["/" + name.replace("~", "~0").replace("/", "~1") for name in names]
    return Records(names, _relation([f"json ->> {literal(p)}" for p in pointers], source))


def _as_text(column: str, kind: str) -> str:
    if kind == "BLOB":  # some writers do not mark text as such
        return f"coalesce(try(decode({column})), lower(hex({column})))"
    return f"to_json({column})" if _NESTED.search(kind) else column


def _relation(texts: list[str], source: str) -> str:
    chosen = ", ".join(f"CAST(({text}) AS VARCHAR) AS c{n}" for n, text in enumerate(texts))
    return f"(SELECT {chosen} FROM {source})"


def fetched(db: Session, query: str) -> list[tuple[Any, ...]]:
    try:
        return db.execute(query).fetchall()
    except duckdb.InterruptException:
        raise
    except duckdb.Error as error:
        raise Invalid(f"The file cannot be read: {cause_of(error)}") from None


def cause_of(error: duckdb.Error) -> str:
    """Without the paths that it names."""
    return re.sub(r"""["']?/\S*""", "", str(error).partition("\n")[0].partition(": ")[2])[:200]
