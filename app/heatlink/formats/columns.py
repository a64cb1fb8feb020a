"""Finding a table's header, and the columns that play each role."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from heatlink.errors import Invalid
from heatlink.formats.grids import Row, filled, quoted


def _names(stems: str, endings: str) -> set[str]:
    return {stem + ending for stem in stems.split() for ending in endings.split(" ")}


_USERS = "user customer client member visitor shopper buyer reviewer reader"
_ITEMS = "item product movie book article song track film video game anime"

# For each role, sets of names from the most telling to the least.
NAMES: dict[str, list[set[str]]] = {
    "user": [
        _names(_USERS, "id key no nr number code") | {"uid"},
        _names(_USERS, " s") | {"accountid", "personid", "username", "playerid"},
        {"sessionid", "email", "customeremail", "useremail"},
    ],
    "item": [
        _names(_ITEMS, "id key no nr number code sku")
        | {"iid", "isbn", "stockcode", "sku", "asin"},
        _names(_ITEMS, " s") | {"lineitemsku", "variantsku", "isbn13", "ean", "upc", "objectid"},
    ],
    "rating": [
        _names("rating bookrating userrating", " s") | {"score", "stars"},
        {"quantity", "qty"},
    ],
    "timestamp": [
        {"lastat", "timestamp", "ts", "unixtime", "datetime"},
        _names(
            "invoice order event purchase purchased transaction review rating rated created",
            "date time at on timestamp datetime",
        ),
        {"date"},
        {"time"},
    ],
    "title": [
        _names("title", " s") | _names(_ITEMS, "title"),
        _names(_ITEMS, "name") | {"lineitemname"},
        {"description", "name"},
    ],
    "categories": [{"categories", "category", "genres", "genre", "productcategory"}, {"tags"}],
    "hidden": [{"hidden"}],
    "attributes": [{"attributes"}],
    "first": [{"firstat"}],
}
NAMES["id"] = [*NAMES["item"], {"id"}]
_KNOWN = set().union(*(tier for tiers in NAMES.values() for tier in tiers))
TITLE_ROWS = 30


def plain(name: str) -> str:
    """`User-ID`, `user_id` and `userId` are one name."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def find_header(
    rows: Sequence[Row],
    given: Iterable[str],
    header: bool | None,
    columns: Sequence[int] = (0, 1),
) -> tuple[int, bool | None]:
    """The index of the table's first row, and whether it is a header: None where that is unclear.

    `given` are names that the caller has stated, and `columns` those that should hold ids.
    """
    known = _KNOWN | {plain(name) for name in given if not name.isdecimal()}
    width = max(map(filled, rows), default=0)
    starts = [index for index, row in enumerate(rows) if filled(row) >= min(width, 2)]
    if header is not False:
        hits = {index: len(known & set(map(plain, rows[index]))) for index in starts[:TITLE_ROWS]}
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
    if len(first) > 2 and first == [str(number) for number in range(len(first))]:
        return None  # pandas names unnamed columns so
    if _is_like(first, body, range(len(first))) or any(
        len(re.findall(r"\d", c)) > 3 for c in first
    ):
        return False
    for column, cell in enumerate(first):
        below = [row[column] for row in body if column < len(row) and row[column].strip()]
        if below and "9" not in _shape(cell) and all("9" in _shape(other) for other in below):
            return True
    return None


def unclear_header(first: Row) -> Invalid:
    return Invalid(
        f"The first row, {quoted(first)}, may be a header or data. Set header to true or false."
    )


def choose(names: Sequence[str], role: str, option: str, given: str | None) -> int | None:
    """The index of the column that `given` names, or else of the one whose name fits the role."""
    if given is not None:
        return named(names, option, given)
    for tier in NAMES[role]:
        found = [index for index, name in enumerate(names) if plain(name) in tier]
        if len(found) > 1:
            rivals = quoted(names[index] for index in found)
            raise Invalid(
                f"The columns {rivals} could each hold the {role}. Set {option} to one of them."
            )
        if found:
            return found[0]
    return None


def fits(name: str, role: str) -> bool:
    return any(plain(name) in tier for tier in NAMES[role])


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
