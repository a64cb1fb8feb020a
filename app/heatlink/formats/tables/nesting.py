"""The fields of JSON objects in a column, as further columns with dotted names."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson

from heatlink.formats.grids import as_text
from heatlink.formats.sql import literal
from heatlink.formats.tables.table import Table

MAX_FIELDS, MAX_DEPTH = 300, 4
EACH = "[*]"
Path = tuple[str, ...]
"""Keys, and EACH for the members of a list."""


def add_nested_columns(table: Table, wanted: list[str]) -> None:
    """Those that the sample has, and those that are `wanted` by name."""
    for index, name in enumerate(table.names[: table.width]):
        found = _fields_in([row[index] for row in table.sample])
        paths = {".".join([name, *(key for key in path if key != EACH)]): path for path in found}
        for dotted in wanted:
            if dotted.startswith(f"{name}.") and dotted not in table.names and paths:
                paths.setdefault(dotted, tuple(dotted[len(name) + 1 :].split(".")))
        for dotted, path in paths.items():
            values, rows = found.get(path, {}), range(len(table.sample))
            sample = [
                as_text(values[n] if EACH in path else values[n][0]) if n in values else ""
                for n in rows
            ]
            table.derive(dotted, _extracted(f"c{index}", path), sample)


def _fields_in(cells: list[str]) -> dict[Path, dict[int, list[Any]]]:
    """Each path's values, by row."""
    found: dict[Path, dict[int, list[Any]]] = {}
    for row, cell in enumerate(cells):
        if cell.lstrip("[ \n").startswith("{"):
            with suppress(orjson.JSONDecodeError):
                for path, value in _leaves(orjson.loads(cell), ()):
                    if path and (path in found or len(found) < MAX_FIELDS):
                        found.setdefault(path, defaultdict(list))[row].append(value)
    return found


def _leaves(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict) and len(path) < MAX_DEPTH:
        for key, inner in value.items():
            if key and not {*key} & {*'"\\*\0'}:  # which a path cannot hold
                yield from _leaves(inner, (*path, key))
    elif isinstance(value, list) and any(isinstance(member, dict) for member in value):
        for member in value if EACH not in path else ():
            yield from _leaves(member, (*path, EACH))
    elif value is not None and path[-1:] != (EACH,):
        yield path, value


def _extracted(column: str, path: Path) -> str:
    steps = "".join(key if key == EACH else f'."{key}"' for key in path)
    value = f"json_extract_string(TRY_CAST({column} AS JSON), {literal(f'${steps}')})"
    return f"CAST(to_json({value}) AS VARCHAR)" if EACH in path else value
