"""Rows of text cells, and splitting delimited text into them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime
from itertools import islice

import orjson

from heatlink.errors import Invalid

Row = list[str]
DELIMITERS = ("::", "\t", ";", ",", "|")
SPACES = " "
MAX_ROW_BYTES = 2_000_000
TOO_LONG = (
    f"is longer than the limit of {MAX_ROW_BYTES // 10**6} MB. Remove its longest value, or close "
    "any quote that is left open there."
)
# Characters handled at once. A thread that waits for the GIL may be holding SQLite's write lock.
SLICE = 1 << 22


csv.field_size_limit(MAX_ROW_BYTES)


def head_of(text: str) -> str:
    """Enough whole lines to tell a file's form by."""
    end = text.find("\n", MAX_ROW_BYTES, 2 * MAX_ROW_BYTES)
    return text[: 2 * MAX_ROW_BYTES if end < 0 else end + 1]


def find_delimiter(text: str) -> str:
    """The one that splits the most leading lines evenly. With none of them, runs of spaces."""
    head = head_of(text)
    if re.match(r'\s*"[^"\n]*"( +"[^"\n]*")+ *\n', head):  # R's write.table
        return SPACES

    def evenness(delimiter: str) -> int:
        widths = Counter[int]()
        with suppress(Invalid):
            rows = split(head, delimiter, is_quoted(head, delimiter), strict=False)
            widths.update(map(len, islice(rows, 300)))
        return max((count for width, count in widths.items() if width > 1), default=0)

    lines = [line for line in head.split("\n", 300)[:300] if line.strip()]
    best = max(DELIMITERS, key=evenness)
    spaced = Counter(len(line.split()) for line in lines if not any(d in line for d in DELIMITERS))
    is_title_only = (
        evenness(best) <= 2 < sum(count for width, count in spaced.items() if width > 1) // 2
    )
    return best if evenness(best) and not is_title_only else SPACES


def is_quoted(text: str, delimiter: str) -> bool:
    """Whether a `"` at the start of a value opens a quotation, or is just a character.

    CSV always quotes, and `::` files never do. With tabs, pipes or spaces, programs do either, so
    the first quote that is left open at the end of its line decides.
    """
    if delimiter in (",", ";", "::") or '"' not in text:
        return delimiter != "::"
    left_open = re.compile(rf'"(?<![^\n{re.escape(delimiter)}]")(?:[^"\n]++|"")*+\n')
    start = 0
    while start < len(text):
        stop = text.find("\n", start + SLICE) + 1 or len(text)
        if found := left_open.search(text, start, stop):
            return _holds_a_line_break(text, found.start(), delimiter)
        start = stop
    return True


def _holds_a_line_break(text: str, quote: int, delimiter: str) -> bool:
    """A value that does leaves its lines short of delimiters. Whole rows are not part of it."""
    first_row = next((line for line in head_of(text).split("\n", 300) if delimiter in line), "")
    before = text[text.rfind("\n", 0, quote) + 1 : quote]
    opening, _, rest = text[quote : quote + MAX_ROW_BYTES].partition("\n")
    whole = first_row.count(delimiter)
    if not whole or (before + opening).count(delimiter) < whole:
        return True
    swallowed = rest.partition('"')[0].split("\n")
    return delimiter not in opening and all(line.count(delimiter) != whole for line in swallowed)


def split(text: str, delimiter: str, quoted: bool, strict: bool = True) -> Iterator[Row]:
    """One row a record; an empty line gives an empty row."""
    if not quoted or (delimiter == SPACES and '"' not in text):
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
        cause = (
            TOO_LONG
            if "field limit" in str(error)
            else f"cannot be read: {error}. Check its quotes."
        )
        raise Invalid(f"Row {number + 1} {cause}") from None


def as_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        # Past 15 digits a spreadsheet has rounded the number, and it is shown as such.
        return str(int(cell)) if abs(cell) < 1e15 else f"{cell:.14E}"
    if isinstance(cell, datetime | date):
        return cell.isoformat()
    if isinstance(cell, list | dict):
        return orjson.dumps(cell).decode()
    return "" if cell is None else str(cell)


def joined(rows: Iterable[Iterable[object]]) -> str:
    """As CSV."""
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()


def holds(text: str, part: str, start: int = 0) -> bool:
    return text.find(part[-1], start) >= 0 and any(
        text.find(part, position, position + SLICE + len(part)) >= 0
        for position in range(start, len(text), SLICE)
    )


def counts_up(cells: Sequence[str]) -> bool:
    """Whether they number their rows, from 0 or from 1."""
    start = int(bool(cells) and cells[0].strip() == "1")
    return all(cell.strip() == str(number) for number, cell in enumerate(cells, start))


def filled(row: Iterable[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def quoted(cells: Iterable[str], most: int = 12) -> str:
    """Cells for a message."""
    shown = [repr(cell[:40]) for cell in islice(cells, most + 1)]
    return ", ".join(shown[:most]) + (", …" if len(shown) > most else "")
