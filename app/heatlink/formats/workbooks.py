"""A sheet of an xlsx workbook, as rows of text cells."""

import re
import zipfile
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from heatlink.errors import Invalid, TooLarge
from heatlink.formats.files import DAMAGED
from heatlink.formats.grids import Row, as_text, quoted

MAX_SHEET_CELLS = 30_000_000
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br=["\']([A-Za-z]+)(\d+)["\'][^>]*(?<!/)>')
_SUM = re.compile(
    rb'<c r="[A-Z]+(\d+)"[^>]*><f>(?:SUBTOTAL\(|SUM\((?:\w*\[\w|\$?([A-Z]+)\$?\d+:\$?\2\$?\d))'
)


def read_sheet(path: Path, sheet: str | None) -> tuple[str, list[Row]]:
    """A sheet's name, and its rows from row 1, without the empty columns to its left.

    A last row that adds up the others is left out, and cells merged downwards repeat their value.
    """
    try:
        summed = _survey(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            chosen = book.get_sheet_by_name(_sheet_name(book, sheet), load_merged_cells=True)
            rows = [[as_text(cell) for cell in row] for row in chosen.to_python()]
    except (CalamineError, *DAMAGED) as error:
        raise Invalid(f"The workbook cannot be read ({error}). Save it again, or as CSV.") from None
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # Rust's, which has no class to import
            raise
        raise Invalid(
            f"The workbook cannot be read ({error}). Look for a date or time that is out of range, "
            "which a spreadsheet shows as ####, or save it as CSV."
        ) from None
    top, left = chosen.start or (0, 0)
    if chosen.end and (chosen.end[0] + 1, chosen.end[1] + 1) in summed:
        rows.pop()
    for (first, column), (last, _) in chosen.merged_cell_ranges or ():
        if first >= top and rows and 0 <= column - left < len(rows[0]):
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return chosen.name, [[]] * top + rows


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


def _survey(path: Path) -> set[tuple[int, int]]:
    """The heights and widths of the sheets whose last row has a formula that sums a column.

    The reader allocates a sheet's whole rectangle, so two far cells could exhaust memory.
    """
    summed = set()
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            height = width = last_sum = 0
            with archive.open(name) as member:
                tail = b""
                while chunk := member.read(1 << 22):
                    if cells := _FILLED_CELL.findall(tail + chunk):
                        height = max(height, *(int(row[:9]) for row in {row for _, row in cells}))
                        width = max(width, *map(_column_number, {column for column, _ in cells}))
                    for row, _ in _SUM.findall(tail + chunk) if b"f>SU" in tail + chunk else ():
                        last_sum = int(row[:9])
                    tail = chunk[-200:]
            if last_sum == height:
                summed.add((height, width))
            if height * width > MAX_SHEET_CELLS:
                raise TooLarge(
                    f"A sheet spans {height:,} × {width:,} cells, and the limit is "
                    f"{MAX_SHEET_CELLS:,}. Clear any stray cells, or save it as CSV."
                )
    return summed


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[:6][::-1]))
