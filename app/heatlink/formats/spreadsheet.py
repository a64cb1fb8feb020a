"""Writing tables whose cells a spreadsheet will not run as formulas."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import xlsxwriter

from heatlink.errors import Invalid

# Text that already has the escaping apostrophe gets one more, so that undoing it is exact.
RISKY = r"^('*[=+\-@\t\r])"
_RISKY, _ESCAPED = re.compile(RISKY), re.compile(f"^'{RISKY[1:]}")
MAX_ROWS, MAX_COLUMNS, MAX_CELL_CHARACTERS = 1_048_576, 16_384, 32_767
MAX_LINES, LINE_HEIGHT = 8, 15  # of a wrapped cell

Rows = Iterable[Sequence[Any]]


class Sheet(NamedTuple):
    rows: Rows
    widths: Sequence[int]
    """Of the first columns, in characters."""
    percent_from: int | None = None
    """Makes it a sheet for reading: text wraps, and the columns from this one on are shares."""


def escape(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _RISKY.match(cell) else cell


def unescape(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _ESCAPED.match(cell) else cell


def write_csv(path: Path, rows: Rows) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(map(escape, row) for row in rows)


def write_xlsx(path: Path, sheets: Mapping[str, Sheet]) -> None:
    options = {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(path, options) as book:
        heading = book.add_format({"bold": True, "text_wrap": True, "valign": "top", "bottom": 1})
        wrapped = book.add_format({"text_wrap": True, "valign": "top"})
        percent = book.add_format({"num_format": "0.0%", "valign": "top"})
        for name, (rows, widths, percent_from) in sheets.items():
            sheet = book.add_worksheet(name)
            sheet.freeze_panes(1, 1)
            for column, width in enumerate(widths):
                style = percent_from and (percent if column >= percent_from else wrapped)
                sheet.set_column(column, column, width, style)
            # The default handler would still read "{=...}" as an array formula.
            sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
            for number, row in enumerate(rows):
                if number >= MAX_ROWS or len(row) > MAX_COLUMNS:
                    raise Invalid(f"The {name} do not fit in a sheet. Ask for format=csv or npz.")
                if percent_from:
                    lines = max(
                        len(str(cell)) // w + 1 for cell, w in zip(row, widths, strict=True)
                    )
                    sheet.set_row(number, LINE_HEIGHT * min(lines, MAX_LINES))
                sheet.write_row(number, 0, row, None if number else heading)
