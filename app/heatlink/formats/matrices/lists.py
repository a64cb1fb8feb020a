"""Matrices from files that list their ones: as pairs, by row, or as each row's categories."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain

import numpy as np

from heatlink.errors import Invalid
from heatlink.formats import cells, columns
from heatlink.formats.grids import Row, as_text, counts_up, filled, quoted
from heatlink.formats.matrices.codes import (
    BLANK,
    MISSING,
    ONE,
    OTHER,
    UNKNOWN,
    ZERO,
    Numbered,
    coder,
)
from heatlink.formats.matrices.matrix import (
    MAX_DENSE_CELLS,
    Matrix,
    Reading,
    bad_cell,
    checked_shape,
    indices,
)
from heatlink.formats.spreadsheet import unescape
from heatlink.schemas.column_names import ends_in_id, fits, plain
from heatlink.schemas.factorizations import MatrixLayout

_GAPS = {"", *cells.NULLS} - {"NA", "None"}  # which are a region, and a common answer


def read_pairs(
    sample: list[Numbered], rest: Iterator[Numbered], layout: MatrixLayout, reading: Reading
) -> Matrix:
    start, has_header = columns.find_header([row for _, row in sample], layout.named, layout.header)
    first = sample[start][1]
    if has_header is None:
        raise columns.unclear_header(first)
    names = first if has_header else [str(n + 1) for n in range(len(first))]
    body = sample[start + has_header :]
    down, across, value = _columns_of_pairs(names, [r for _, r in body], has_header, layout)
    members_of = _splitter(names[across], [r[across] for _, r in body if across < len(r)], layout)
    rows, others, codes, code_of = list[str](), list[str](), list[int](), coder(reading.threshold)
    labels = dict[str, None]()  # also of the rows with no column, as an outer join gives them
    for number, row in chain(body, rest):
        if not filled(row) or (has_header and row == first):
            continue
        is_whole, row = len(row) > max(down, across), row + [""] * (len(names) - len(row))
        if filled(row[len(names) :]) or not (is_whole and (label := row[down].strip())):
            raise Invalid(
                f"Row {number} holds {quoted(row)}, and each line needs a row and a column. Mend"
                " it; or if a line lists all of a row's columns, set layout to adjacency."
            )
        code, labels[label] = ONE if value is None else code_of(row[value]), None
        if value is not None and code == OTHER:
            advice = " To count every line as a one, set value_column to none."
            raise bad_cell(number, value + 1, row[value], advice)
        for member in members_of(row[across]):
            rows.append(label)
            others.append(member)
            codes.append(code)
    matrix, found = Matrix.of_pairs(rows, others, labels), np.array(codes)
    gaps = [UNKNOWN] if reading.blank == "zero" else [UNKNOWN, MISSING, BLANK]
    ones, unknown = (
        tuple(side[w] for side in matrix.ones) for w in (found == ONE, np.isin(found, gaps))
    )
    if not len(unknown[0]):
        return matrix._replace(ones=(ones[0], ones[1]))
    both = np.zeros((2, *checked_shape(matrix.shape, MAX_DENSE_CELLS)), bool)
    both[0][ones] = both[1][unknown] = True
    return matrix._replace(ones=both[0], unknown=both[1] & ~both[0])


def _splitter(name: str, sample: list[str], layout: MatrixLayout) -> Callable[[str], list[str]]:
    """From a cell to the columns that it names."""
    if layout.item_separator is None:
        columns.check_single_values(name, sample)
    separator = None if layout.item_separator == "none" else layout.item_separator
    holds_lists = cells.holds_lists(sample)

    @lru_cache(maxsize=1 << 16)
    def members_of(cell: str) -> list[str]:
        found = cells.structure(cell.strip()) if holds_lists else None
        if not isinstance(found, list):
            found = cell.split(separator) if separator else [cell]
        return [text for each in found if (text := as_text(each).strip()) not in _GAPS]

    return members_of


def _columns_of_pairs(
    names: Row, body: list[Row], has_header: bool, layout: MatrixLayout
) -> tuple[int, int, int | None]:
    """Those of the row, the column and any value."""
    ignored = {columns.named(names, "ignore_columns", name) for name in layout.ignored}
    usable = [name if index not in ignored else "" for index, name in enumerate(names)]
    down = columns.choose(usable, "user", "row_column", layout.row_column)
    across = columns.choose(usable, "item", "column_column", layout.column_column)
    value = None
    if layout.value_column not in (None, "none"):
        value = columns.named(names, "value_column", str(layout.value_column))
    left = [n for n, name in enumerate(usable) if name.strip() and n not in (down, across, value)]
    spare = left[(down is None) + (across is None) :]
    codes = {coder(layout.threshold)(row[n]) for n in spare[:1] for row in body if len(row) > n}
    are_values = len(spare) == 1 and (OTHER not in codes or ZERO in codes)
    if are_values and layout.value_column is None:
        value, spare = spare[0], []
    is_unclear = has_header and spare and None in (down, across)
    if is_unclear or len(left) < (down is None) + (across is None) or (down == across is not None):
        raise Invalid(f"The columns are {quoted(names, 30)}. Set row_column and column_column.")
    if layout.threshold is not None and value is None:
        raise Invalid(f"threshold needs values. Set value_column to one of {quoted(names, 30)}.")
    down = left.pop(0) if down is None else down
    return down, left.pop(0) if across is None else across, value


def read_lines(numbered: Iterable[Numbered], labelled: bool, only_numbers: bool) -> Matrix:
    """Each line lists the columns where it has a one, after its label if it is `labelled`."""
    things, sizes, owners = list[str](), list[int](), list[str]()
    for number, row in numbered:
        if found := [unescape(cell.strip()) for cell in row if cell.strip()]:
            if only_numbers and not all(map(str.isdecimal, found)):
                column, value = next((n, c) for n, c in enumerate(found, 1) if not c.isdecimal())
                raise Invalid(
                    f"Row {number}, column {column} holds {value[:40]!r} among item numbers."
                    " Remove it, or set layout to transactions to read it as an item."
                )
            if labelled and not row[0].strip():
                raise Invalid(f"Row {number} does not begin with a label. Give it one.")
            owners.append(found.pop(0).removesuffix(":") if labelled else str(len(owners)))
            if len(found) == 1 and isinstance(listed := cells.structure(found[0]), list):
                found = [str(member) for member in listed]
            things += found
            sizes.append(len(found))
    labels, rows = list(dict.fromkeys(things)), list(dict.fromkeys(owners))
    if all(map(str.isdecimal, labels)):
        labels.sort(key=lambda label: (len(label), label))
    shape = checked_shape((len(rows), len(labels)))
    ones = np.repeat(indices(owners, rows), sizes), indices(things, labels)
    return Matrix(shape, ones, None, rows if labelled else None, labels)


def read_categories(numbered: Iterable[Numbered], layout: MatrixLayout, reading: Reading) -> Matrix:
    """A column for each value of each field. A field with no answer has unknown cells."""
    lines = [
        (number, [unicodedata.normalize("NFC", cell.strip()) for cell in row])
        for number, row in numbered
        if filled(row)
    ]
    if layout.header is not False:
        lines = lines[_header_of_fields([row for _, row in lines[: columns.TITLE_ROWS]]) :]
    is_an_answer = any(row[0] == lines[-1][1][0] for _, row in lines[1:-1])
    if len(lines) > 2 and cells.is_row_of_totals(lines[-1][1]) and not is_an_answer:
        lines.pop()
    width = len(lines[0][1])
    names = [str(n + 1) for n in range(width)] if layout.header is False else lines.pop(0)[1]
    for number, row in lines:
        if len(row) < filled(names) or filled(row[width:]):
            raise Invalid(f"Row {number} has {len(row)} cells, and the first has {width}.")
    fields = dict(enumerate(zip(*((row + [""] * width)[:width] for _, row in lines), strict=True)))
    checked_shape((len(lines), len(fields)))
    label = _label_among(names, fields, layout)
    left_out = {label, *(columns.named(names, "ignore_columns", n) for n in layout.ignored)}
    coded = {n: _answers(fields[n], reading) for n in fields if n not in left_out}
    labels = [f"{names[n]}{value}" for n, (values, _) in coded.items() for value in values]
    shape = checked_shape((len(lines), len(labels)), MAX_DENSE_CELLS)
    ones, unknown, start = np.zeros(shape, bool), np.zeros(shape, bool), 0
    for values, answers in coded.values():
        for line, chosen in enumerate(answers):
            unknown[line, start : start + len(values)] = chosen is None
            ones[line, [start + values[value] for value in chosen or ()]] = True
        start += len(values)
    if layout.blank is None and reading.must_be_certain and unknown.any():
        raise Invalid("Some fields have no value. Set blank to zero, or to unknown.")
    return Matrix(shape, ones, unknown, None if label is None else list(fields[label]), labels)


def _header_of_fields(rows: list[Row]) -> int:
    """The first row that names every field that has answers, but perhaps the first. Titles, and
    headings over groups of fields, lie above it."""
    used = {place for row in rows[1:] for place, cell in enumerate(row) if cell and place}
    whole = (n for n, row in enumerate(rows) if all(p < len(row) and row[p] for p in used))
    start = next(whole, 0)
    pairs = (pair for row in rows[start + 1 :] for pair in zip(rows[start], row, strict=False))
    are_answers = any(name == cell != "" or cells.number(name) is not None for name, cell in pairs)
    return 0 if are_answers else start


def _label_among(
    names: Row, fields: dict[int, tuple[str, ...]], layout: MatrixLayout
) -> int | None:
    if (given := layout.label_column) is not None:
        return None if given == "none" else columns.named(names, "label_column", given)
    first = fields[0]
    ids = (
        n for n, field in fields.items() if _names_people(names[n]) and len({*field}) == len(first)
    )
    name = plain(names[0])
    is_named = not name or name.endswith(("id", "name")) or _names_people(name)
    is_worded = len(first) > 10 and all(cells.number(value) is None for value in first)
    is_id = is_named or is_worded or (len(first) > 3 and counts_up(first))
    return 0 if is_id and len(set(first)) == len(first) else next(ids, None)


def _names_people(name: str) -> bool:
    return ends_in_id(name) or plain(name).endswith("respondent") or fits(name, "user")


def _answers(
    texts: tuple[str, ...], reading: Reading
) -> tuple[dict[str, int], list[list[str] | None]]:
    """Each of a field's columns, by how its label ends, with its place; and each row's."""
    gaps = _GAPS | {"?", "NA"}
    numbers = {text: cells.number(text) for text in {*texts} - gaps}
    if reading.threshold is not None and numbers and None not in numbers.values():
        values = [f">={reading.threshold:g}"]
        chosen = {t: values * (float(n or 0) >= reading.threshold) for t, n in numbers.items()}
    else:
        lists = {text: cells.structure(text) for text in numbers}
        chosen = {
            text: [f"={member}" for member in (found if isinstance(found, list) else [text])]
            for text, found in lists.items()
        }
        values = sorted({*chain(*chosen.values())}, key=lambda v: (cells.number(v[1:]) or 0, v))
    absent: list[str] | None = [] if reading.blank == "zero" else None
    return {v: n for n, v in enumerate(values)}, [chosen.get(text, absent) for text in texts]
