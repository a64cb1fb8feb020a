"""Reading a binary matrix from any file: telling its format, and its layout."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from heatlink.errors import Invalid
from heatlink.formats import columns, files, grids, matrix_arrays, workbooks
from heatlink.formats.grids import Row, filled
from heatlink.formats.matrix import Gaps, Matrix, checked_shape, indices
from heatlink.formats.matrix_cells import (
    ONE,
    OTHER,
    ZERO,
    Numbered,
    are_labels,
    code_of,
    read_cells,
)
from heatlink.schemas.column_names import fits
from heatlink.schemas.factorizations import MAX_MATRIX_BYTES, MatrixLayout

SAMPLE = 500


def read_matrix(
    upload: Path, name: str, layout: MatrixLayout, adds_no_ones: bool = False
) -> Matrix:
    """`adds_no_ones` says that a cell wrongly taken for unknown would break the job's promise."""
    gaps = Gaps(layout.blank, adds_no_ones)
    path, kind = files.unpack(upload, MAX_MATRIX_BYTES)
    if kind == "npy":
        return matrix_arrays.read_npy(path, gaps)
    if kind == "npz":
        return matrix_arrays.read_npz(path, gaps)
    if kind == "xlsx":
        return _read_rows(workbooks.read_sheet(path, layout.sheet), layout, gaps, spaced=False)
    if kind == "parquet":
        raise Invalid("Parquet is not read as a matrix. Save it as CSV, .npy or .npz.")
    text = files.with_newlines(files.read_text(path, layout.encoding))
    start = text[:1000].lstrip()
    if start[:14].lower() == "%%matrixmarket":
        return matrix_arrays.read_matrix_market(text, gaps)
    if start.partition("\n")[0].strip() == "B" and layout.layout is None:
        return matrix_arrays.read_burmeister(text)
    if start.startswith(("[", "{")):
        return _read_json(text, layout, gaps)
    if name.lower().removesuffix(".gz").endswith(".fimi") and layout.layout is None:
        layout = layout.model_copy(update={"layout": "transactions"})
    delimiter = grids.find_delimiter(text)
    rows = grids.split(text, delimiter, grids.is_quoted(text, delimiter))
    return _read_rows(rows, layout, gaps, delimiter == grids.SPACES)


def _read_rows(rows: Iterable[Row], layout: MatrixLayout, gaps: Gaps, spaced: bool) -> Matrix:
    rest = ((number, row) for number, row in enumerate(rows, 1) if row)
    sample = list(islice(rest, SAMPLE))
    if not any(filled(row) for _, row in sample):
        raise Invalid("The file holds no cells.")
    kind = layout.layout or _find_layout([row for _, row in sample if filled(row)], spaced)
    if kind == "transactions":
        return _read_transactions(
            islice(chain(sample, rest), bool(layout.header), None), not layout.layout
        )
    if kind == "pairs":
        return _read_pairs(sample, rest, layout)
    return read_cells(sample[_title_rows(sample) :], rest, layout, gaps)


def _title_rows(sample: list[Numbered]) -> int:
    """How many rows precede the table: blank ones, and those that hold only a caption."""
    rows = [row for _, row in sample]
    width = Counter(map(len, rows)).most_common(1)[0][0]
    codes = [{code_of(cell) for cell in row[1:]} for row in rows]
    spells_zeros, count = any(ZERO in found for found in codes), 0
    for index, row in enumerate(rows[: min(columns.TITLE_ROWS, len(rows) - 1)]):
        has_words = any(code_of(cell) == OTHER and not cell.strip().isdecimal() for cell in row)
        is_whole = len(row) >= width or are_labels([other[0] for other in rows[index + 1 :]])
        if are_labels(row[1:]) and filled(row) >= width - 1 and is_whole:
            return index  # the header
        is_caption = has_words and (len(row) < width or (filled(row) <= 1 and spells_zeros))
        is_caption &= spells_zeros or all(code_of(cell) != ONE for cell in row)
        if width > 1 and count == index and (is_caption or (spells_zeros and not filled(row))):
            count += 1
        elif filled(row) > 2 or (filled(row) and not has_words):
            break
    return count


def _find_layout(rows: list[Row], spaced: bool) -> str:
    body = [
        [cell.strip() for cell in row] for row in rows[len(rows) // 4 + (len(rows) > 1) :] or rows
    ]
    width = max(max(place for place, cell in enumerate(row) if cell) for row in body) + 1
    values = [cell for row in body for cell in row[1:width]]
    are_cells = 2 * sum(code_of(cell) == OTHER for cell in values) < len(values)
    is_even = all(filled(row) == width for row in body)
    are_sets = all(len(set(row)) == len(row) and all(map(str.isdecimal, row)) for row in body)
    if spaced and are_sets and not are_cells and values:
        if width == 2 and is_even:
            raise _ambiguous("pairs", "transactions")
        return "transactions"
    if width == 2 and values:
        firsts = [row[0] for row in body]
        if not are_cells or (are_labels(firsts) and len(set(firsts)) < len(firsts)):
            return "pairs"
        if are_labels(firsts):
            raise _ambiguous("pairs", "matrix")
    return "matrix"


def _ambiguous(first: str, second: str) -> Invalid:
    return Invalid(
        f"Two columns like these could be read in two ways. Set layout to {first} or {second}."
    )


def _read_pairs(sample: list[Numbered], rest: Iterator[Numbered], layout: MatrixLayout) -> Matrix:
    start, has_header = columns.find_header(
        [row for _, row in sample], layout.ignored, layout.header
    )
    first = sample[start][1]
    if has_header is None:
        raise columns.unclear_header(first)
    ignored = {columns.named(first, "ignore_columns", name) for name in layout.ignored}
    rows, others = [], []
    for number, whole in chain(sample[start + has_header :], rest):
        row = [cell.strip() for place, cell in enumerate(whole) if place not in ignored]
        if count := filled(row):
            if count != 2 or filled(row[:2]) != 2:
                raise Invalid(
                    f"Row {number} holds {grids.quoted(row)}, and a pair has two cells. Mend"
                    " it, or set ignore_columns."
                )
            rows.append(row[0])
            others.append(row[1])
    names = [name for place, name in enumerate(first) if place not in ignored] if has_header else []
    is_turned = len(names) > 1 and fits(names[0], "item") and fits(names[1], "user")
    return Matrix.of_pairs(*((others, rows) if is_turned else (rows, others)))


def _read_transactions(numbered: Iterable[Numbered], only_numbers: bool) -> Matrix:
    """Each row lists the columns where it has a one."""
    things, sizes = [], []
    for number, row in numbered:
        if cells := [cell.strip() for cell in row if cell.strip()]:
            if only_numbers and not all(map(str.isdecimal, cells)):
                column, value = next((n, c) for n, c in enumerate(cells, 1) if not c.isdecimal())
                raise Invalid(
                    f"Row {number}, column {column} holds {value[:40]!r} among item numbers."
                    " Remove it, or set layout to transactions to read it as an item."
                )
            things += cells
            sizes.append(len(cells))
    labels = list(dict.fromkeys(things))
    if all(map(str.isdecimal, labels)):
        labels.sort(key=lambda label: (len(label), label))
    shape = checked_shape((len(sizes), len(labels)))
    ones = np.repeat(np.arange(len(sizes)), sizes), indices(things, labels)
    return Matrix(shape, ones, column_labels=labels)


def _read_json(text: str, layout: MatrixLayout, gaps: Gaps) -> Matrix:
    """A list of rows, or {"rows", "row_labels", "column_labels"}. A row is a list or an object."""
    try:
        document = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise Invalid(f"The file is not valid JSON: {error}.") from None
    document = document if isinstance(document, dict) else {"rows": document}
    rows = document.get("rows")
    if not (isinstance(rows, list) and {type(row) for row in rows} in ({list}, {dict})):
        raise Invalid(
            'The JSON must be a list of rows, such as [[0, 1], [1, 1]], or {"rows": [...]}.'
        )
    settled: dict[str, Any] = {"layout": layout.layout or "matrix"}
    if isinstance(rows[0], dict):
        names = list(dict.fromkeys(chain.from_iterable(rows)))
        checked_shape((len(rows), len(names)), 100 * len(text))
        rows = [names, *([row.get(name, "") for name in names] for row in rows)]
        settled["header"] = True
    cells = (["NaN" if cell is None else grids.as_text(cell) for cell in row] for row in rows)
    matrix = _read_rows(cells, layout.model_copy(update=settled), gaps, spaced=False)
    for key, size in zip(("row_labels", "column_labels"), matrix.shape, strict=True):
        if (labels := document.get(key)) is not None:
            if not isinstance(labels, list) or len(labels) != size:
                raise Invalid(f"{key} must be a list of {size} labels.")
            matrix = matrix._replace(**{key: [str(label) for label in labels]})  # type: ignore[arg-type]
    return matrix
