"""Reading a file of items. The whole file is checked before anything is returned."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import orjson
from pydantic import TypeAdapter, ValidationError

from heatlink.arrays import Array
from heatlink.errors import Invalid
from heatlink.formats import cells, columns
from heatlink.formats.grids import as_text, quoted
from heatlink.formats.spreadsheet import unescape
from heatlink.formats.sql import identifier, literal
from heatlink.formats.tables import dates
from heatlink.formats.tables.ids import MISSING, bad_value, read_ids
from heatlink.formats.tables.report import PREVIEW, Report
from heatlink.formats.tables.table import Table
from heatlink.schemas.column_names import plain
from heatlink.schemas.datasets import ItemFields
from heatlink.schemas.imports import ImportOptions

Items = dict[str, dict[str, Any]]
"""Each id's fields. A column that the file lacks leaves its field out."""

_OWN = re.compile("variant|option|image|sale|stock", re.I)  # columns that a variant never inherits
_LISTS = "categories", "tags", "genres", "genre"  # how the names of such columns end


def read_items(table: Table, options: ImportOptions) -> tuple[Items, Report]:
    roles = _find_roles(table, options)
    extras = {
        f"extra{n}": columns.named(table.names, "attribute_columns", name)
        for n, name in enumerate(options.attributes)
    }
    table.load(roles | extras)
    unused = [name for n, name in enumerate(table.names) if name and n not in roles.values()]
    if unused and table.has_header and not extras:
        table.warnings.append(
            f"Not stored: {quoted(unused)}. To filter by any, name them in attribute_columns."
        )
    if "product" in roles:
        shared = [n for n, index in extras.items() if not _OWN.match(table.names[index])]
        _inherit(table, roles, [*roles.keys() & {"title", "categories"}, *shared])
    report = Report(table, roles)
    ids = read_ids(table, "item", roles["item"], options.raw_ids)
    if ids.lists is not None:
        name = table.names[roles["item"]]
        raise Invalid(f"The column {name!r} holds lists. Set item_column to one of single ids.")
    report.skip("no_item", ids.codes == MISSING)
    report.kept("item")
    fields = [role for role in roles if role in ItemFields.model_fields]
    items: Items = {id_: dict.fromkeys({*fields} - {"attributes"}) for id_ in ids.ids}
    for role in fields:
        found = _commonest(table, role, ids.codes, set() if table.is_export else cells.NULLS)
        parse = _parser(
            role, table.names[roles[role]], [text for _, text in found.values()], options
        )
        check = TypeAdapter[Any](ItemFields.model_fields[role].rebuild_annotation()).validate_python
        for code, (row, text) in found.items():
            try:
                items[ids.ids[code]][role] = check(parse(text))
            except ValueError as error:
                cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
                advice = f"this cannot be the {role}: {cause}."
                raise bad_value(table, row, roles[role], text, advice) from None
    for name, index in extras.items():
        texts = {code: text for code, (_, text) in _commonest(table, name, ids.codes).items()}
        values = cells.typed(texts.values())
        for code, given in enumerate(items.values()):  # an empty cell clears the attribute
            value = {table.names[index]: values.get(texts.get(code, ""))}
            given["attributes"] = (given.get("attributes") or {}) | value
    report.preview = [{"id": id_, **given} for id_, given in islice(items.items(), PREVIEW)]
    return items, report


def _find_roles(table: Table, options: ImportOptions) -> dict[str, int]:
    given = {"title": options.title_column, "categories": options.categories_column}
    found = {"item": table.choose("id", "item_column", options.item_column)}
    for role in ("title", "categories", "hidden", "attributes", "product"):
        if given.get(role) != "none":
            found[role] = table.choose(role, f"{role}_column", given.get(role))
    if found["product"] == found["item"]:
        del found["product"]
    if not table.has_header:
        _take_by_position(table, found)
    roles = {role: index for role, index in found.items() if index is not None}
    has_use = len(roles) > 1 or table.width == 1 or any(given.values()) or options.attributes
    if "item" not in roles or not (has_use or options.missing):
        raise Invalid(
            f"No column is known to hold the {'title' if 'item' in roles else 'item'}."
            f" {table.shown} Set item_column and title_column, which may be none."
        )
    return roles


def _take_by_position(table: Table, found: dict[str, int | None]) -> None:
    """Item and title; and in MovieLens's `::` files, genres."""
    roles = ["item", "title", "categories"][: min(3 if table.delimiter == "::" else 2, table.width)]
    for position, role in enumerate(roles):
        if found.get(role, 0) is None and position not in found.values():
            values = table.values(position)
            are_numbers = all(cells.number(value) is not None for value in values)
            if role == "title" and values and (are_numbers or dates.are_dates(values)):
                raise Invalid(
                    f"The second column holds no titles. {table.shown} Set title_column, which"
                    " may be none."
                )
            found[role] = position


def _inherit(table: Table, roles: dict[str, int], fields: list[str]) -> None:
    """A variant's empty cells take its product's values. The rows of one product share a handle,
    as in Shopify, or name their parent's SKU, as in WooCommerce."""
    names_a_parent = plain(table.names[roles["product"]]).startswith("parent")
    for name in map(identifier, fields):
        table.db.execute(
            f"UPDATE rows SET {name} = known.value FROM (SELECT"
            f" {'item' if names_a_parent else 'product'} AS own, arg_min({name}, rowid) AS value"
            f" FROM rows WHERE trim({name}) <> '' GROUP BY 1) AS known WHERE rows.product = own"
            f" AND own <> '' AND trim(coalesce(rows.{name}, '')) = ''"
        )


def _parser(role: str, name: str, texts: list[str], options: ImportOptions) -> Callable[[str], Any]:
    if role == "categories":
        separator = options.category_separator or _separator_of(name, texts)
        return lambda text: _categories(text, separator)
    if role == "hidden":
        return lambda text: cells.BOOLEANS.get(text.lower(), text)
    return orjson.loads if role == "attributes" else str


def _separator_of(name: str, texts: list[str]) -> str:
    """A comma may be part of a name, as in "Clothing, Shoes & Jewelry". It separates categories
    where the column is one of lists, or where a part also occurs in other company."""
    distinct = set(texts)
    for separator in "|;,":
        parts = Counter(part.strip() for text in distinct for part in {*text.split(separator)})
        if joined := [text for text in distinct if separator in text]:
            recurs = any(parts[text.rpartition(separator)[2].strip()] > 1 for text in joined)
            if separator != "," or recurs or plain(name).endswith(_LISTS):
                return separator
    return "|"


def _categories(text: str, separator: str) -> list[str]:
    found = cells.structure(text)
    if found is not None:
        return list(dict.fromkeys(_names_in(found)))
    parts = re.split(rf"(?<!\\){re.escape(separator)}", text)  # WooCommerce escapes a comma so
    return [name.strip().replace(f"\\{separator}", separator) for name in parts if name.strip()]


def _names_in(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for member in value:
            yield from _names_in(member)
    elif isinstance(value, dict):
        if not (name := value.get("name") or value.get("title")):
            raise ValueError("an object needs a name. Set categories_column to a field of it")
        yield from _names_in(name)
    elif value is not None and value != "":
        yield as_text(value)


def _commonest(
    table: Table, column: str, codes: Array, nulls: Iterable[str] = ()
) -> dict[int, tuple[int, str]]:
    """For each item, the first row and the text of its commonest value. Ties go to the earliest."""
    name = identifier(column)
    text = name if table.is_export else rf"regexp_replace({name}, '^[\s\pZ]+|[\s\pZ]+$', '', 'g')"
    table.db.register("coded", {"row": np.arange(len(codes)), "code": codes})
    found = table.db.execute(
        "SELECT code, arg_max(first, (size, -first)) AS row, arg_max(text, (size, -first)) AS text"
        f" FROM (SELECT code, {text} AS text, min(row) AS first, count(*) AS size FROM rows"
        f" JOIN coded ON row = rows.rowid WHERE code <> {MISSING}"
        f" AND text NOT IN ({', '.join(map(literal, ['', *nulls]))}) GROUP BY ALL)"
        " GROUP BY code ORDER BY row"
    ).fetchnumpy()
    texts = map(unescape, found["text"]) if table.is_csv else found["text"]
    entries = zip(found["row"].tolist(), texts, strict=True)
    return dict(zip(found["code"].tolist(), entries, strict=True))
