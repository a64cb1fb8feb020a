"""The table in a JSON document, in the shapes that pandas and web services give it."""

import re
from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

import orjson

from heatlink.errors import Invalid, TooLarge
from heatlink.formats.grids import Row, as_text, head_of
from heatlink.schemas.column_names import fits

MAX_CHARACTERS = 256 << 20
_ROWS = {"rows": ("row_labels", "column_labels"), "data": ("index", "columns")}
"""For each key that may hold lists of cells, the keys of their labels."""


class Found(NamedTuple):
    rows: Iterable[Row]
    has_header: bool | None
    has_labels: bool | None = None
    """Whether the first column was made from the rows' own labels."""


def is_json(text: str) -> bool:
    return bool(re.match(r'\s*(\[\s*)?(\{\s*"|\[\s*[-\d"tfn])', text))


def holds_records(text: str) -> bool:
    """Whether it is a list of objects, or has an object on each line."""
    return bool(re.match(r"\s*\[\s*\{", text) or re.search(r"\}[^\S\n]*+\n\s*+\{", head_of(text)))


def table_in(text: str) -> Found:
    if len(text) > MAX_CHARACTERS:
        raise TooLarge(f"The limit for such JSON is {MAX_CHARACTERS >> 20} MB. Use JSON Lines.")
    try:
        is_lines = text.lstrip()[0] == "{" and holds_records(text)
        lines = filter(str.strip, text.split("\n"))
        document = [*map(orjson.loads, lines)] if is_lines else orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise Invalid(f"The file cannot be read as JSON: {error}.") from None
    return (
        _of_object(document, len(text))
        if isinstance(document, dict)
        else _of_list(document, len(text))
    )


def _of_list(rows: list[Any], size: int) -> Found:
    kinds = set(map(type, rows))
    if kinds == {list}:
        return Found(map(_texts, rows), None)
    if kinds != {dict}:
        raise Invalid("The JSON must hold a list of rows, each of them a list or an object.")
    names = list(dict.fromkeys(chain.from_iterable(rows)))
    if len(names) * len(rows) > 100 * size:
        raise TooLarge(f"The objects have {len(names):,} different keys, which is past the limit.")
    return Found(chain([names], (_texts(row.get(n, "") for n in names) for row in rows)), True)


def _of_object(document: dict[str, Any], size: int) -> Found:
    for key, labels in _ROWS.items():
        rows = document.get(key)
        if isinstance(rows, list) and rows and all(isinstance(row, list) for row in rows):
            return _labelled(rows, *({name: document.get(name)} for name in labels))
    values, names_a_user = list(document.values()), any(fits(key, "user") for key in document)
    tables = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
    is_record = any(
        fits(k, "user") or fits(k, "id") for k, v in document.items() if v not in tables
    )
    if len(tables) == 1 and not is_record:
        return _of_list(tables[0], size)
    if all(isinstance(value, dict) for value in values):
        return _of_nested_objects(document, size)
    if all(isinstance(value, list) for value in values) and not tables:
        if (names_a_user or is_record) and len(set(map(len, values))) == 1:  # a list a column
            return Found(chain([list(document)], map(_texts, zip(*values, strict=True))), True)
        return Found(chain([["user", "item"]], map(_texts, document.items())), True)
    return _of_list([document], size)


def _of_nested_objects(document: dict[str, Any], size: int) -> Found:
    """By column and then by row, as pandas writes by default, unless the keys show otherwise."""
    inner = next(iter(document.values()))
    if any(fits(key, "user") or fits(key, "id") or fits(key, "title") for key in inner):
        return _of_list([{"": label, **row} for label, row in document.items()], size)
    rows: dict[str, dict[str, Any]] = {}
    for name, column in document.items():
        for label, value in column.items():
            rows.setdefault(label, {"": label})[name] = value
    return _of_list(list(rows.values()), size)._replace(has_labels=True)


def _labelled(rows: list[list[Any]], down: dict[str, Any], across: dict[str, Any]) -> Found:
    for (key, labels), size in zip((down | across).items(), (len(rows), len(rows[0])), strict=True):
        if labels is not None and not (isinstance(labels, list) and len(labels) == size):
            raise Invalid(f"{key} must be a list of {size} labels.")
    [labels], [names] = down.values(), across.values()
    if labels:
        rows = [[label, *row] for label, row in zip(labels, rows, strict=True)]
        names = names and ["", *names]
    header = [names] if names else []
    has_header = True if names else False if labels else None
    return Found(map(_texts, header + rows), has_header, bool(labels) or None)


def _texts(values: Iterable[Any]) -> Row:
    return ["null" if value is None else as_text(value) for value in values]
