"""A column of ids: numbering its values, and mending what spreadsheets and pandas do to them."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array
from heatlink.errors import Invalid
from heatlink.formats.cells import NULLS
from heatlink.formats.grids import quoted
from heatlink.formats.spreadsheet import unescape
from heatlink.formats.sql import identifier
from heatlink.formats.tables import Table
from heatlink.schemas.common import check_id

MISSING = -1
_DECIMAL = re.compile(r"-?\d+[.,]0+")
_SCIENTIFIC = re.compile(r"\d([.,]\d+)?[Ee]\+\d+")
_FORCED_TEXT = re.compile(r'="(.*)"')


class IdColumn(NamedTuple):
    ids: list[str]
    """In order of first appearance."""
    codes: Array
    """Each row's place in `ids`, or MISSING."""


def read_ids(table: Table, column: str, index: int, raw: bool) -> IdColumn:
    """`column` names a column of the loaded `rows`, which is `index` in the file."""
    db, value = table.db, f"coalesce({identifier(column)}, '')"
    db.execute(
        "CREATE OR REPLACE TABLE found AS SELECT value, first, CAST(row_number() OVER (ORDER"
        f" BY first) - 1 AS INTEGER) AS code FROM (SELECT {value} AS value, min(rowid) AS first"
        " FROM rows GROUP BY 1) ORDER BY first"
    )
    found = db.execute("SELECT value, first FROM found").fetchnumpy()
    values = found["value"].tolist()
    if table.is_csv:
        values = list(map(unescape, values))
    if not (raw or table.is_export):
        values = _repaired(values, table.names[index], table.warnings)
    places: dict[str, int] = {}
    for id_, row in zip(values, found["first"].tolist(), strict=True):
        if id_ and id_ not in places:
            try:
                places[check_id(id_)] = len(places)
            except ValueError as error:
                raise bad_value(table, row, index, id_, f"{error}.") from None
    merged = np.array([places.get(id_, MISSING) for id_ in values], np.int32)
    pairs = db.execute(
        f"SELECT CAST(rows.rowid AS INTEGER) AS row, code FROM rows JOIN found ON {value} = value"
    ).fetchnumpy()
    codes = np.empty(len(pairs["row"]), np.int32)
    codes[pairs["row"]] = merged[pairs["code"]]
    return IdColumn(list(places), codes)


def bad_value(table: Table, row: int, index: int, value: str, advice: str) -> Invalid:
    column = repr(table.names[index]) if table.has_header else index + 1
    return Invalid(f"Row {table.number_of(row)}, column {column} holds {value[:60]!r}: {advice}")


def _repaired(values: list[str], name: str, warnings: list[str]) -> list[str]:
    def repair(what: str, mend: Callable[[str], str]) -> list[str]:
        mended = list(map(mend, values))
        changed = [
            (old, new)
            for old, new in zip(values, mended, strict=True)
            if old != new and old.strip()
        ]
        if changed:
            old, new = changed[0]
            warnings.append(
                f"In column {name!r}, {len(changed):,} ids {what}, such as {old[:40]!r} to "
                f"{new[:40]!r}. Set raw_ids to keep them as they are."
            )
        return mended

    values = repair("lost the spaces around them", str.strip)
    values = repair(
        "lost a spreadsheet's quoting",
        lambda v: m[1] if (m := _FORCED_TEXT.fullmatch(v)) else v,
    )
    values = repair("were read as missing", lambda value: "" if value in NULLS else value)
    damaged = [value for value in values if _SCIENTIFIC.fullmatch(value)]
    if all(_DECIMAL.fullmatch(value) for value in set(values) - {"", *damaged}):
        values = repair(
            "lost a decimal zero", lambda v: v.rstrip("0")[:-1] if _DECIMAL.fullmatch(v) else v
        )
    elif decimals := [value for value in values if _DECIMAL.fullmatch(value)]:
        warnings.append(
            f"In column {name!r}, {len(decimals):,} ids such as {quoted(decimals, 2)} end in a"
            " decimal zero. They were kept, since the other ids do not."
        )
    if damaged:
        warnings.append(
            f"In column {name!r}, {len(damaged):,} ids such as {quoted(damaged, 2)} were"
            " rounded by a spreadsheet, past repair: each may stand for several. Export that"
            " column as text."
        )
    return values
