"""Finding a table's header, and the columns that play each role."""

import re
from collections.abc import Container, Sequence

from heatlink.errors import Invalid
from heatlink.formats.cells import NULLS, structure
from heatlink.formats.grids import Row, filled, quoted
from heatlink.schemas.column_names import NAMES, fits, plain, rank

_ROLES = NAMES.keys() - {"kind", "weight", "product"}  # whose names are everyday words
TITLE_ROWS = 30
_YEAR, _WORD = re.compile(r"(19|20)\d\d"), re.compile(r"[^\W\d_]{3}")


def find_header(
    rows: Sequence[Row],
    given: Sequence[str],
    header: bool | None,
    columns: Sequence[int] = (0, 1),
) -> tuple[int, bool | None]:
    """The index of the table's first row, and whether it is a header: None where that is unclear.

    `given` are names that the caller has stated, and `columns` those that should hold ids.
    """
    width = max(map(filled, rows), default=0)
    starts = [index for index, row in enumerate(rows) if filled(row) >= min(width, 2)]
    if header is not False:
        hits = {index: known_names(rows[index], given) for index in starts[:TITLE_ROWS]}
        # Ids can be words like "user", so a later row must be the header beyond doubt.
        named = [
            index for index, count in hits.items() if count >= (1 if index == starts[0] else 2)
        ]
        if named:
            return max(named, key=lambda index: min(hits[index], 2)), True
    start = starts[0] if starts else 0
    # A headerless table may begin with a row that lacks one of its ids.
    while (
        start
        and rows[start - 1]
        and _is_like(rows[start - 1], rows[start:], columns)
        and not header
    ):
        start -= 1
    return start, header if header is not None else _is_header(rows[start:], columns)


def known_names(row: Row, given: Sequence[str]) -> int:
    stated = {plain(name) for name in given if not name.isdecimal()}
    cells = {cell for cell in row[:200] if len(cell) < 100}
    return sum(plain(cell) in stated or any(fits(cell, role) for role in _ROLES) for cell in cells)


def _shape(cell: str) -> str:
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "9", cell.strip()))


def _is_like(row: Row, body: Sequence[Row], columns: Sequence[int]) -> bool:
    """Whether a row's ids have digits in a pattern that other rows share, or recur in them."""
    for column in columns:
        cell = row[column].strip() if column < len(row) else ""
        below = {other[column].strip() for other in body if column < len(other)}
        shape = _shape(cell)
        if cell and (
            cell in below or shape == "9" or ("9" in shape and shape in map(_shape, below))
        ):
            return True
    return False


def _is_header(rows: Sequence[Row], columns: Sequence[int]) -> bool | None:
    first, body = rows[0] if rows else [], [row for row in rows[1:] if filled(row)]
    if is_numbering(first) and (len(first) > 2 or not {"0", "1"} & {*_column(body, 0)}):
        return None
    signs = {
        _suggests_header(cell.strip(), _column(body, index), index in columns)
        for index, cell in enumerate(first)
    } - {None}
    return signs.pop() if len(signs) == 1 else None


def is_numbering(row: Row) -> bool:
    """pandas names unnamed columns so."""
    row = row[1:] if row[:1] == [""] else row  # above the index
    return len(row) > 1 and row == [str(number) for number in range(len(row))]


def _suggests_header(cell: str, below: list[str], holds_ids: bool) -> bool | None:
    """Whether a column's first cell looks like its name or like its values, if like either."""
    shape, shapes = _shape(cell), set(map(_shape, below))
    if not cell or cell in NULLS:
        return None
    if _YEAR.fullmatch(cell) and not holds_ids and below and not any(map(_YEAR.fullmatch, below)):
        return None  # years name columns too
    if cell in below or shape == "9" or ("9" in shape and shape in shapes):
        return False
    if "9" not in shape:
        return True if shapes and all("9" in other for other in shapes) else None
    if "a" in shape and shapes and not any("a" in other for other in shapes):
        return True if _WORD.search(cell) else None  # such as "Sales 2024" above numbers
    is_long_code = len(re.findall(r"\d", _YEAR.sub("", cell, 1))) > 3
    return False if is_long_code and (not below or any("9" in other for other in shapes)) else None


def _column(rows: Sequence[Row], index: int) -> list[str]:
    return [row[index].strip() for row in rows if index < len(row) and row[index].strip()]


def unclear_header(first: Row) -> Invalid:
    return Invalid(
        f"The first row, {quoted(first)}, may be a header or data. Set header to true or false."
    )


def check_single_values(name: str, values: Sequence[str]) -> None:
    """For a column of items, where no separator is given."""
    for separator in ",|;" if plain(name).endswith("s") else "":
        joined = [value for value in values if separator in value and not structure(value)]
        if len(joined) > len(values) / 5:
            raise Invalid(
                f"The column {name!r} has values such as {quoted(joined, 2)}. Set"
                f" item_separator to {separator} if those are lists, or else to none."
            )


def choose(
    names: Sequence[str], role: str, option: str, given: str | None, empty: Container[int] = ()
) -> int | None:
    """The index of the column that `given` names, or else of the one whose name best fits the role.

    A column that is `empty` is chosen only if no other fits.
    """
    if given is not None:
        return named(names, option, given)
    ranks = {n: (n in empty, *fit) for n, name in enumerate(names) if (fit := rank(name, role))}
    found = [index for index, each in ranks.items() if each == min(ranks.values())]
    if len(found) > 1 and found[0] not in empty:
        rivals = quoted(names[index] for index in found)
        raise Invalid(
            f"The columns {rivals} could each hold the {role}. Set {option} to one of them."
        )
    return found[0] if found else None


def named(names: Sequence[str], option: str, given: str) -> int:
    """A column by its name, or by its position from 1."""
    for same in (str.strip, plain):
        found = [index for index, name in enumerate(names) if same(name) == same(given) != ""]
        if len(found) == 1 and not (given.isdecimal() and same is plain):
            return found[0]
    if given.isdecimal() and 1 <= int(given[:9]) <= len(names):
        return int(given) - 1
    raise Invalid(
        f"{option} is {given!r}, which names no single column. The columns are"
        f" {quoted(names, 30)}. Give a name, or a position from 1."
    )
