"""Reading a binary matrix from any file: telling its format, and its layout."""

import re
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from heatlink.errors import Invalid
from heatlink.formats import cells, files, grids, sources
from heatlink.formats.grids import Row, counts_up, filled
from heatlink.formats.matrices import arrays, lists
from heatlink.formats.matrices.codes import OTHER, Coder, are_labels, coder
from heatlink.formats.matrices.grid import read_grid
from heatlink.formats.matrices.matrix import Matrix, Reading
from heatlink.formats.sources import Source
from heatlink.schemas.column_names import ends_in_id, fits, plain
from heatlink.schemas.factorizations import MAX_MATRIX_BYTES, MatrixLayout

SAMPLE = 500
_BY_SUFFIX = {"fimi": "transactions", "rmp": "adjacency"}
_DESCRIBED = {
    "matrix": "a cell for each row and column",
    "pairs": "a row and a column on each line",
    "transactions": "a row's columns on each line",
    "adjacency": "a row's label and its columns on each line",
    "categorical": "a column for each value of each field",
}


def read_matrix(
    upload: Path, name: str, layout: MatrixLayout, adds_no_ones: bool = False
) -> Matrix:
    """`adds_no_ones` says that a cell wrongly taken for unknown would break the job's promise."""
    reading = Reading(layout.blank, adds_no_ones, layout.threshold)
    file = files.unpack(upload, MAX_MATRIX_BYTES, layout.sheet)
    if file.kind in ("npy", "npz"):
        read = arrays.read_npy if file.kind == "npy" else arrays.read_npz
        return read(file.path, reading)._replace(read_as=f"a .{file.kind} array")
    if file.kind == "mat":
        return arrays.read_mat(file.path, layout.sheet, reading)._replace(read_as="a .mat array")
    if file.kind != "text":
        return _read_source(sources.of_binary(file, layout.sheet), layout, reading, None)
    text, encoding = files.read_text(file.path, layout.encoding)
    start = files.with_newlines(text[:1000]).lstrip()
    if start[:14].lower() == "%%matrixmarket":
        matrix = arrays.read_matrix_market(files.with_newlines(text), reading)
        return matrix._replace(read_as="Matrix Market")
    if start.partition("\n")[0].strip() == "B" and layout.layout is None:
        return arrays.read_burmeister(files.with_newlines(text))._replace(read_as="a .cxt context")
    suffix = (file.member or name).lower().removesuffix(".gz").rpartition(".")[2]
    return _read_source(sources.of_text(text, encoding), layout, reading, _BY_SUFFIX.get(suffix))


def _read_source(
    source: Source, layout: MatrixLayout, reading: Reading, usual: str | None
) -> Matrix:
    """`usual` is the layout that the file's name suggests."""
    if layout.header is None and source.has_header is not None:
        layout = layout.model_copy(update={"header": source.has_header})
    if layout.layout in (None, "matrix") and source.delimiter == grids.SPACES:
        source = _with_plain_cells(source)
    rest = ((number, row) for number, row in enumerate(source.rows(), 1) if row)
    sample = list(islice(rest, SAMPLE))
    rows = [[cell.strip() for cell in row] for _, row in sample if filled(row)]
    if not rows:
        raise Invalid("The file holds no cells.")
    is_paired = layout.row_column or layout.column_column or layout.value_column
    kind = layout.layout or ("pairs" if is_paired else usual)
    kind = kind or _find_layout(rows, source, coder(reading.threshold))
    if kind == "transactions" and layout.label_column is None and _begin_with_labels(rows):
        raise Invalid(
            f"Each line begins with a name of its own, such as {rows[0][0][:40]!r}. Set layout to"
            " adjacency; or label_column to none, if those are columns too."
        )
    if kind == "pairs":
        matrix = lists.read_pairs(sample, rest, layout, reading)
    elif kind == "categorical":
        matrix = lists.read_categories(chain(sample, rest), layout, reading)
    elif kind == "matrix":
        matrix = read_grid(source, sample, rest, layout, reading)
    else:
        lines = islice(chain(sample, rest), bool(layout.header), None)
        matrix = lists.read_lines(
            lines, kind == "adjacency", not (layout.layout or kind == "adjacency")
        )
    return matrix._replace(read_as=f"{source.described}, with {_DESCRIBED[kind]}")


def _with_plain_cells(source: Source) -> Source:
    """Without a first line that gives the numbers of rows and columns, and with spaces between
    cells that have none."""
    text = source.text
    if size := re.match(r"\s*(\d{1,9}) (\d{1,9})\n", text):
        lines = text[size.end() :].split("\n")
        widths = [len(line.replace(" ", "")) for line in lines if line]
        if (
            len(widths) == int(size[1])
            and {*widths} == {int(size[2])}
            and not text[size.end() :].strip("01? \n")
        ):
            text = "\n" * size[0].count("\n") + text[size.end() :]
    if re.match(r"\s*[01?]{2,}\n", text) and not text.strip("01?\n"):
        text = "\n".join(map(" ".join, text.split("\n")))
    return replace(source, text=text)


def _find_layout(rows: list[Row], source: Source, code_of: Coder) -> str:
    body = rows[len(rows) // 4 + (len(rows) > 1) :] or rows
    width = max(max(place for place, cell in enumerate(row) if cell) for row in body) + 1
    values, firsts = [cell for row in body for cell in row[1:width]], [row[0] for row in body]
    are_cells = 2 * sum(code_of(cell) == OTHER for cell in values) < len(values)
    is_even = all(filled(row) == width for row in body)
    if source.has_labels or not values:
        return "matrix"
    repeats_labels = are_labels(firsts, code_of) and len(set(firsts)) < len(firsts)
    if _names_pairs(rows[0], is_likely=not are_cells or repeats_labels or width == 2):
        return "pairs"
    if source.is_text and not are_cells and len({*map(len, rows)}) > 1 and _begin_with_labels(rows):
        return "adjacency"
    are_numbers = all(cell.isdecimal() for row in body for cell in row[:width] if cell)
    are_sets = are_numbers and all(len(set(row)) == len(row) for row in body)
    if are_sets and not are_cells and source.delimiter == grids.SPACES:
        if is_even and width <= 4:
            raise _ambiguous("pairs", "transactions")
        if len(rows) > 2 and counts_up([row[0] for row in rows]) and rows[0][0] == "0":
            raise _ambiguous("adjacency", "transactions")
        return "transactions"
    if width == 2:
        if not are_cells or repeats_labels:
            return "pairs"
        if are_labels(firsts, code_of):
            raise _ambiguous("pairs", "matrix")
    is_long = is_even and width <= 4 and are_labels([row[1] for row in body], coder())
    if is_long and len({row[0] for row in rows}) < len(rows):
        raise _ambiguous("pairs", "matrix")
    return "matrix"


def _names_pairs(header: Row, is_likely: bool) -> bool:
    """A grid too may have columns such as `books` or `video`, but hardly `item` or `book_id`."""
    items = [name for name in header if fits(name, "item")]
    is_telling = any(plain(name) == "item" or ends_in_id(name) for name in items)
    is_telling |= any(fits(name, "rating") for name in header)
    return bool(items) and any(fits(name, "user") for name in header) and (is_likely or is_telling)


def _begin_with_labels(rows: list[Row]) -> bool:
    """Whether the lines begin with names such as u0, u1 and u2, which occur nowhere else."""
    firsts = {row[0] for row in rows}
    stems = {re.sub(r"\d+", "9", first) for first in firsts}
    are_names = len(stems) == 1 and all(cells.number(first) is None for first in firsts)
    is_apart = firsts.isdisjoint(cell for row in rows for cell in row[1:])
    return len(firsts) == len(rows) > 1 and are_names and is_apart


def _ambiguous(first: str, second: str) -> Invalid:
    return Invalid(
        f"The file could be read in two ways. Set layout to {first} or {second}: with"
        f" {_DESCRIBED[first]}, or {_DESCRIBED[second]}."
    )
