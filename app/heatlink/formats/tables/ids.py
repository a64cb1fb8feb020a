"""A column of ids: numbering its values, and mending what spreadsheets and pandas do to them."""

import re
from collections.abc import Callable
from decimal import Decimal
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from heatlink.arrays import Array
from heatlink.errors import Invalid
from heatlink.formats import cells
from heatlink.formats.cells import NULLS
from heatlink.formats.grids import as_text, quoted
from heatlink.formats.spreadsheet import unescape
from heatlink.formats.sql import identifier
from heatlink.formats.tables.table import Table
from heatlink.schemas.common import check_id

MISSING = -1
_DECIMAL = re.compile(r"-?\d+[.,]0+")
_SCIENTIFIC = re.compile(r"\d([.,]\d+)?[Ee]\+\d+")
_FORCED_TEXT = re.compile(r'="(.*)"|\'(\d+)')


class IdColumn(NamedTuple):
    ids: list[str]
    """In order of first appearance."""
    codes: Array
    """Each row's place in `ids`, or MISSING. Where cells hold lists, its place in `lists`."""
    lists: csr_array | None = None
    """The `indices` of each row are places in `ids`."""

    def spread(self, rows: Array) -> tuple[Array, Array]:
        """Each of some rows, once for each id that it holds; and those ids' places."""
        if self.lists is None:
            return rows, self.codes[rows]
        held = self.lists[self.codes[rows]]
        return np.repeat(rows, np.diff(held.indptr)), held.indices.astype(np.int32)


def read_ids(
    table: Table, column: str, index: int, raw: bool, separator: str | None = None
) -> IdColumn:
    """`column` names a column of the loaded `rows`, which is `index` in the file."""
    db, value = table.db, f"coalesce({identifier(column)}, '')"
    db.execute(
        "CREATE OR REPLACE TABLE found AS SELECT value, first, CAST(row_number() OVER (ORDER"
        f" BY first) - 1 AS INTEGER) AS code FROM (SELECT {value} AS value, min(rowid) AS first"
        " FROM rows GROUP BY 1) ORDER BY first"
    )
    found = db.execute("SELECT value, first FROM found").fetchnumpy()
    values, firsts, owners = found["value"].tolist(), found["first"].tolist(), None
    is_kept = table.is_export or (raw and not table.holds_lists)
    if separator or (not is_kept and cells.holds_lists(values)):
        lists = [
            _members(table, index, *each, separator) for each in zip(values, firsts, strict=True)
        ]
        owners = np.repeat(np.arange(len(lists)), [*map(len, lists)])
        values, firsts = [*chain.from_iterable(lists)], found["first"][owners].tolist()
    if table.is_csv:
        values = list(map(unescape, values))
    if not (raw or table.is_export):
        values = _repaired(values, table.names[index], table.warnings)
    places: dict[str, int] = {}
    for id_, row in zip(values, firsts, strict=True):
        if id_ and id_ not in places:
            try:
                places[check_id(id_)] = len(places)
            except ValueError as error:
                raise bad_value(table, row, index, id_, f"{error}.") from None
    merged, members = np.array([places.get(id_, MISSING) for id_ in values], np.int32), None
    if owners is not None and len(owners) == len(set(owners.tolist())) == len(found["value"]):
        owners = None  # no cell has more or fewer than one
    if owners is not None:
        sizes = np.bincount(owners[merged != MISSING], minlength=len(found["value"]))
        kept, starts = merged[merged != MISSING], np.append(0, sizes.cumsum())
        members = csr_array((np.ones(len(kept), bool), kept, starts), (len(sizes), len(places) + 1))
        merged = np.where(sizes, np.arange(len(sizes)), MISSING)
    pairs = db.execute(
        f"SELECT CAST(rows.rowid AS INTEGER) AS row, code FROM rows JOIN found ON {value} = value"
    ).fetchnumpy()
    codes = np.empty(len(pairs["row"]), np.int32)
    codes[pairs["row"]] = merged[pairs["code"]]
    return IdColumn(list(places), codes, members)


def _members(table: Table, index: int, cell: str, row: int, separator: str | None) -> list[str]:
    found = cells.structure(cell.strip())
    if found is None:
        return cell.split(separator) if separator else [cell]
    if isinstance(found, dict) or any(isinstance(member, list | dict) for member in found):
        inner = [name for name in table.names if name.startswith(f"{table.names[index]}.")]
        example = f", such as {quoted(inner, 3)}" if inner else ""
        advice = f"this is no id. Set user_column or item_column to a field of it{example}."
        raise bad_value(table, row, index, cell, advice)
    return [*map(as_text, found)]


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
                f"In column {name!r}, {len(changed):,} of the ids {what}, such as {old[:40]!r} to "
                f"{new[:40]!r}. Set raw_ids to keep them as they are."
            )
        return mended

    values = repair("lost the spaces around them", str.strip)
    values = repair(
        "lost a spreadsheet's quoting",
        lambda v: m[1] or m[2] or "" if (m := _FORCED_TEXT.fullmatch(v)) else v,
    )
    values = repair("were read as missing", lambda value: "" if value in NULLS else value)
    values = repair("were written out in full", _in_full)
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


def _in_full(value: str) -> str:
    """R writes 100000 as 1e+05, where that is shorter, and NumPy every digit with an exponent."""
    if "e+" in value and (match := re.fullmatch(r"\d(?:\.(\d+))?e\+(0\d|1[0-4])", value)):
        number, places = Decimal(value), int(match[2])
        if number == int(number) and (len(value) <= places or len(match[1] or "") >= places):
            return str(int(number))
    return value
