"""Reading a file of items. The whole file is checked before anything is returned."""

from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np
import orjson
from pydantic import TypeAdapter, ValidationError

from heatlink.arrays import Array
from heatlink.errors import Invalid
from heatlink.formats import cells, columns
from heatlink.formats.grids import quoted
from heatlink.formats.ids import MISSING, bad_value, read_ids
from heatlink.formats.report import PREVIEW, Report
from heatlink.formats.spreadsheet import unescape
from heatlink.formats.sql import identifier
from heatlink.formats.tables import Table
from heatlink.schemas.datasets import ItemFields
from heatlink.schemas.imports import ImportOptions

Items = dict[str, dict[str, Any]]
"""Each id's fields. A column that the file lacks leaves its field out."""


def read_items(table: Table, options: ImportOptions) -> tuple[Items, Report]:
    roles = _find_roles(table, options)
    extras = {
        f"extra{n}": columns.named(table.names, "attribute_columns", name)
        for n, name in enumerate(options.attributes)
    }
    table.load(roles | extras)
    report = Report(table, roles)
    ids = read_ids(table, "item", roles["item"], options.raw_ids)
    report.skip("no_item", ids.codes == MISSING)
    report.kept("item")
    parsers: dict[str, Callable[[str], Any]] = {
        "title": str,
        "categories": lambda text: _categories(text, options.category_separator),
        "hidden": str,
        "attributes": orjson.loads,
    }
    items: Items = {id_: dict.fromkeys(roles.keys() - {"item", "attributes"}) for id_ in ids.ids}
    for role, index in list(roles.items())[1:]:
        field = ItemFields.model_fields[role]
        check = TypeAdapter[Any](field.rebuild_annotation()).validate_python
        for code, (row, text) in _commonest(table, role, ids.codes).items():
            try:
                items[ids.ids[code]][role] = check(parsers[role](text))
            except ValueError as error:
                cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
                raise bad_value(
                    table, row, index, text, f"this cannot be the {role}: {cause}."
                ) from None
    for name, index in extras.items():
        texts = {code: text for code, (_, text) in _commonest(table, name, ids.codes).items()}
        values = cells.typed(texts.values())
        for code, fields in enumerate(items.values()):  # an empty cell clears the attribute
            value = {table.names[index]: values.get(texts.get(code, ""))}
            fields["attributes"] = (fields.get("attributes") or {}) | value
    report.preview = [{"id": id_, **fields} for id_, fields in islice(items.items(), PREVIEW)]
    return items, report


def _find_roles(table: Table, options: ImportOptions) -> dict[str, int]:
    given = {"title": options.title_column, "categories": options.categories_column}
    found = {"item": columns.choose(table.names, "id", "item_column", options.item_column)}
    for role in ("title", "categories", "hidden", "attributes"):
        if given.get(role) != "none":
            found[role] = columns.choose(table.names, role, f"{role}_column", given.get(role))
    if not table.has_header:
        # MovieLens's `::` files are item, title, genres.
        by_position = ["item", "title", "categories"][
            : min(3 if table.delimiter == "::" else 2, len(table.names))
        ]
        for position, role in enumerate(by_position):
            if found.get(role, 0) is None and position not in found.values():
                found[role] = position
    roles = {role: index for role, index in found.items() if index is not None}
    if "item" not in roles or (
        len(roles) == 1
        and len(table.names) > 1
        and not any(given.values())
        and not options.attributes
    ):
        raise Invalid(
            f"No column is known to hold the {'title' if 'item' in roles else 'item'}. The"
            f" columns are {quoted(table.names, 30)}. Set item_column and title_column, which"
            " may be none."
        )
    return roles


def _commonest(table: Table, column: str, codes: Array) -> dict[int, tuple[int, str]]:
    """For each item, the first row and the text of its commonest value. Ties go to the earliest."""
    name = identifier(column)
    groups = table.db.execute(
        f"SELECT min(rowid), {name}, count(*) FROM rows WHERE {name} <> '' GROUP BY item,"
        f" {name} ORDER BY 1"
    ).fetchall()
    tallies: dict[tuple[int, str], list[int]] = {}
    for (row, text, count), code in zip(
        groups, codes[np.array([g[0] for g in groups], int)].tolist(), strict=True
    ):
        text = text if table.is_export else text.strip()
        if text and code != MISSING:
            tallies.setdefault((code, unescape(text) if table.is_csv else text), [row, 0])[1] += (
                count
            )
    best: dict[int, tuple[int, str]] = {}
    for (code, text), (row, _) in sorted(tallies.items(), key=lambda tally: -tally[1][1]):
        best.setdefault(code, (row, text))
    return best


def _categories(text: str, separator: str) -> Any:
    if text.startswith('["') or text == "[]":
        return orjson.loads(text)
    return [name.strip() for name in text.split(separator) if name.strip()]
