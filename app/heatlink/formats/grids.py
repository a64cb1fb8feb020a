"""Rows of text cells, from delimited text or a workbook."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from heatlink.errors import Invalid, TooLarge
from heatlink.formats.files import DAMAGED

Row = list[str]
DELIMITERS = ("::", "\t", ";", ",", "|")
SPACES = " "
MAX_SHEET_CELLS = 30_000_000
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br=["\']([A-Za-z]+)(\d+)["\'][^>]*(?<!/)>')


def find_delimiter(text: str) -> str:
    """The one that splits the most leading lines evenly. With none of them, runs of spaces."""

    def evenness(delimiter: str) -> int:
        try:
            widths = Counter(map(len, islice(split(text[:500_000], delimiter, strict=False), 300)))
        except Invalid:
            return 0
        return max((count for width, count in widths.items() if width > 1), default=0)

    lines = [line for line in text[:500_000].split("\n", 300)[:300] if line.strip()]
    best = max(DELIMITERS, key=evenness)
    spaced = Counter(len(line.split()) for line in lines if not any(d in line for d in DELIMITERS))
    is_title_only = (
        evenness(best) <= 2 < sum(count for width, count in spaced.items() if width > 1) // 2
    )
    return best if evenness(best) and not is_title_only else SPACES


def split(text: str, delimiter: str, strict: bool = True) -> Iterator[Row]:
    """One row a record; an empty line gives an empty row."""
    if delimiter in ("::", SPACES):
        separator = None if delimiter == SPACES else delimiter
        yield from (
            line.rstrip("\n").split(separator) if line.strip() else [] for line in io.StringIO(text)
        )
        return
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, strict=strict, skipinitialspace=True
    )
    number = 0
    try:
        for row in reader:
            number += 1
            yield row
    except csv.Error as error:
        raise Invalid(f"Row {number + 1} cannot be read: {error}. Check its quotes.") from None


def read_sheet(path: Path, sheet: str | None) -> Iterator[Row]:
    """A sheet's rows from row 1, without the empty columns to its left."""
    try:
        _check_extent(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            chosen = book.get_sheet_by_name(_sheet_name(book, sheet), load_merged_cells=False)
            rows = chosen.to_python()
    except (CalamineError, *DAMAGED) as error:
        raise Invalid(f"The workbook cannot be read ({error}). Save it again, or as CSV.") from None
    yield from ([] for _ in range(chosen.start[0] if chosen.start else 0))
    yield from ([as_text(cell) for cell in row] for row in rows)


def as_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        # Past 15 digits a spreadsheet has rounded the number, and it is shown as such.
        return str(int(cell)) if abs(cell) < 1e15 else f"{cell:.14E}"
    if isinstance(cell, datetime | date):
        return cell.isoformat()
    return "" if cell is None else str(cell)


def filled(row: Iterable[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def quoted(cells: Iterable[str], most: int = 12) -> str:
    """Cells for a message."""
    shown = [repr(cell[:40]) for cell in islice(cells, most + 1)]
    return ", ".join(shown[:most]) + (", …" if len(shown) > most else "")


def _sheet_name(book: CalamineWorkbook, sheet: str | None) -> str:
    names = book.sheet_names
    if sheet is None:
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        # A cover or a sheet of notes has a single column.
        tables = [
            name
            for name in visible
            if book.get_sheet_by_name(name, load_merged_cells=False).width > 1
        ] or visible[:1]
        if len(tables) == 1:
            return tables[0]
        raise Invalid(
            f"The workbook has several sheets: {quoted(tables)}. Set sheet to one of them."
        )
    if sheet in names:
        return sheet
    if sheet.isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise Invalid(f"There is no sheet {sheet!r}. The workbook has {quoted(names)}.")


def _check_extent(path: Path) -> None:
    """The reader allocates a sheet's whole rectangle, so two far cells could exhaust memory."""
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            height = width = 0
            with archive.open(name) as member:
                tail = b""
                while chunk := member.read(1 << 22):
                    if cells := _FILLED_CELL.findall(tail + chunk):
                        height = max(height, *(int(row[:9]) for row in {row for _, row in cells}))
                        width = max(width, *map(_column_number, {column for column, _ in cells}))
                    tail = chunk[-200:]
            if height * width > MAX_SHEET_CELLS:
                raise TooLarge(
                    f"A sheet spans {height:,} × {width:,} cells, and the limit is "
                    f"{MAX_SHEET_CELLS:,}. Clear any stray cells, or save it as CSV."
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[:6][::-1]))
