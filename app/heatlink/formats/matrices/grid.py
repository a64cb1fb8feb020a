"""A matrix from a table that has a cell for every row and column."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from heatlink.arrays import Array
from heatlink.errors import Invalid
from heatlink.formats.grids import Row, filled
from heatlink.formats.matrices import headings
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
)
from heatlink.formats.sources import Source
from heatlink.formats.spreadsheet import unescape
from heatlink.schemas.factorizations import MatrixLayout


def read_grid(
    source: Source,
    sample: list[Numbered],
    rest: Iterable[Numbered],
    layout: MatrixLayout,
    reading: Reading,
) -> Matrix:
    """`sample` holds the file's first rows."""
    code_of = coder(reading.threshold)
    found = headings.find([row for _, row in sample], source, layout, code_of)
    start, names, has_header, label, kept = found
    width = len(names)
    labels, data, short = [], bytearray(), None
    for number, row in _without_totals(chain(sample[start:], rest), found):
        if len(row) != width:
            if not filled(row):
                continue
            # Some programs leave out a row's trailing blanks; whether they did shows later.
            if filled(row[width:]) or len(row) == 1 < width - 1:
                raise _ragged(number, row, width)
            if len(row) < width:
                short = short or (number, row)
            row = (row + [""] * width)[:width]
        name, values = "" if label is None else row[label].strip(), [row[n] for n in kept]
        codes = bytes(map(code_of, values))
        data += _with_names_as_ones(codes, number, row, found) if OTHER in codes else codes
        labels.append(unescape(name))
    cells = np.frombuffer(data, np.uint8).reshape(
        checked_shape((len(labels), len(kept)), MAX_DENSE_CELLS)
    )
    spells_zeros = bool((cells == ZERO).any())
    if (cells == BLANK).all() and label is not None:
        raise Invalid("The file holds labels, but no cells. Check its delimiter, or set layout.")
    if short and spells_zeros:
        raise _ragged(*short, width)

    # Spreadsheets leave blank rows and columns. Only amid unlabelled rows can one be data.
    is_filled = cells != BLANK
    rows = is_filled.any(axis=1) | np.array([bool(name) for name in labels])
    wanted = is_filled.any(axis=0) | np.array(
        [has_header and bool(names[column]) for column in kept]
    )
    if label is None:
        rows = _up_to_last(rows)
    if not has_header:
        wanted = _up_to_last(wanted)
    cells = cells[rows][:, wanted]
    return Matrix(
        checked_shape(cells.shape),
        cells == ONE,
        _unknown(cells, reading),
        None if label is None else [labels[row] for row in np.flatnonzero(rows)],
        [unescape(names[kept[place]]) for place in np.flatnonzero(wanted)] if has_header else None,
    )


def _without_totals(rows: Iterable[Numbered], found: headings.Headings) -> Iterator[Numbered]:
    """They stand first or last. Among other rows, All and Sum are names."""
    held, label, has_begun = list[Numbered](), found.label, False
    for number, row in rows:
        name = row[label].strip() if label is not None and label < len(row) else ""
        if headings.is_total(name, (row[n] for n in found.kept if n < len(row))):
            held += [(number, row)] * has_begun
            continue
        if any(row):
            yield from held
            held, has_begun = [], True
        yield number, row


def _with_names_as_ones(codes: bytes, number: int, row: Row, found: headings.Headings) -> bytes:
    """Survey tools mark a ticked box with its own name."""
    for code, column in zip(codes, found.kept, strict=True):
        cell, name = row[column].strip(), found.names[column]
        if code == OTHER and not (found.has_header and cell in (name, name.rpartition(": ")[2])):
            advice = (
                " If it is a label, set header, label_column or ignore_columns; for a table of"
                " categories, set layout to categorical."
            )
            raise bad_cell(number, column + 1, row[column], advice)
    return codes.replace(bytes([OTHER]), bytes([ONE]))


def _unknown(cells: Array, reading: Reading) -> Array:
    zeros, blanks, missing = (
        int(np.count_nonzero(cells == code)) for code in (ZERO, BLANK, MISSING)
    )
    codes = [UNKNOWN]
    # Where NA is commoner than blanks, it may be how R or pandas has written them.
    if missing <= blanks or reading.are_unknown(missing, zeros, "NA or NaN"):
        codes.append(MISSING)
    # In a sheet of marks and blanks alone, the blanks are its zeros.
    if (zeros or reading.blank) and reading.are_unknown(blanks, zeros, "blank"):
        codes.append(BLANK)
    return np.isin(np.arange(OTHER), codes)[cells]


def _up_to_last(present: Array) -> Array:
    return np.logical_or.accumulate(present[::-1])[::-1]


def _ragged(number: int, row: Row, width: int) -> Invalid:
    return Invalid(
        f"Row {number} has {len(row)} cells, and the rows above have {width}. If each line lists "
        "what it has, set layout to transactions; or to adjacency, if it begins with a name."
    )
