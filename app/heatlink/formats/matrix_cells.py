"""A matrix from a table that has a cell for every row and column."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain

import numpy as np

from heatlink.arrays import Array
from heatlink.errors import Invalid
from heatlink.formats import columns
from heatlink.formats.grids import Row, filled
from heatlink.formats.matrix import MAX_DENSE_CELLS, Gaps, Matrix, bad_cell, checked_shape
from heatlink.formats.spreadsheet import unescape
from heatlink.schemas.factorizations import MatrixLayout

ZERO, ONE, BLANK, MISSING, UNKNOWN, OTHER = range(6)
_WORDS = (
    {"": BLANK} | dict.fromkeys(["false", "no"], ZERO) | dict.fromkeys(["true", "yes", "x"], ONE)
)
_WORDS |= {"?": UNKNOWN} | dict.fromkeys(["na", "n/a", "#n/a", "nan", "<na>"], MISSING)

Numbered = tuple[int, Row]


@lru_cache(maxsize=1024)
def code_of(cell: str) -> int:
    word = cell.strip().casefold()
    if word in _WORDS:
        return _WORDS[word]
    try:
        return {0.0: ZERO, 1.0: ONE}.get(float(word.replace(",", ".")), OTHER)
    except ValueError:
        return OTHER


def are_labels(cells: Sequence[str]) -> bool:
    """A stray bad value among cells is not enough: it must be reported, not taken for a label."""
    cells = [cell.strip() for cell in cells if cell.strip()]
    if len(cells) > 2 and cells == [str(number) for number in range(len(cells))]:
        return True
    others = [cell for cell in cells if code_of(cell) == OTHER]
    if len(set(cells)) == len(cells) > 2:
        return 2 * len(others) >= len(cells) or cells == [str(n + 1) for n in range(len(cells))]
    return 2 * len(others) > len(cells) or bool(
        others and len(cells) == 2 and not others[0].isdecimal()
    )


def read_cells(
    sample: list[Numbered], rest: Iterable[Numbered], layout: MatrixLayout, gaps: Gaps
) -> Matrix:
    """`sample` holds the table's first rows, with their numbers in the file."""
    first, body = sample[0][1], [row for _, row in sample[1:] if filled(row)]
    has_labels = are_labels([row[0] for row in body] or first[:1])
    has_corner = (
        bool(body) and not first[0].strip() and has_labels and filled(first) == len(first) - 1
    )
    has_header = layout.header
    if has_header is None:
        counts_up = [cell.strip() for cell in first[1:]] == [str(n) for n in range(len(first) - 1)]
        has_header = bool(body) and (
            are_labels(first[has_labels:] or first) or (has_corner and counts_up)
        )
    width = len(body[0]) if body else len(first)
    if has_header and len(first) == width - 1:  # R leaves out the corner
        first, has_labels = ["", *first], True
    if has_header and not first[0].strip() and all(row[0].strip() for row in body):
        has_labels = has_labels or len({row[0] for row in body}) == len(body)
    width = len(first) if has_header else width
    names = [cell.strip() for cell in first] if has_header else [str(n + 1) for n in range(width)]
    label = _label_column(names, layout.label_column, has_labels)
    ignored = {columns.named(names, "ignore_columns", name) for name in layout.ignored}

    labels, data, short = [], bytearray(), None
    kept = [column for column in range(width) if column != label and column not in ignored]
    for number, row in chain(sample[has_header:], rest):
        if len(row) != width:
            if not filled(row):
                continue
            # Some programs leave out a row's trailing blanks; whether they did shows later.
            if filled(row[width:]) or len(row) == 1 < width - 1:
                raise _ragged(number, row, width)
            if len(row) < width:
                short = short or (number, row)
            row = (row + [""] * width)[:width]
        codes = bytes(map(code_of, map(row.__getitem__, kept)))
        if OTHER in codes:
            column = kept[codes.index(OTHER)]
            advice = " If it is a label, set header, label_column, ignore_columns or layout."
            raise bad_cell(number, column + 1, row[column], advice)
        data += codes
        labels.append("" if label is None else unescape(row[label].strip()))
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
        _unknown(cells, gaps),
        None if label is None else [labels[row] for row in np.flatnonzero(rows)],
        [unescape(names[kept[place]]) for place in np.flatnonzero(wanted)] if has_header else None,
    )


def _unknown(cells: Array, gaps: Gaps) -> Array:
    zeros, blanks, missing = (
        int(np.count_nonzero(cells == code)) for code in (ZERO, BLANK, MISSING)
    )
    codes = [UNKNOWN]
    # Where NA is commoner than blanks, it may be how R or pandas has written them.
    if missing <= blanks or gaps.are_unknown(missing, zeros, "NA or NaN"):
        codes.append(MISSING)
    # In a sheet of marks and blanks alone, the blanks are its zeros.
    if (zeros or gaps.blank) and gaps.are_unknown(blanks, zeros, "blank"):
        codes.append(BLANK)
    return np.isin(np.arange(OTHER), codes)[cells]


def _label_column(names: list[str], given: str | None, detected: bool) -> int | None:
    if given is None:
        return 0 if detected else None
    return (
        None
        if given in ("0", "none") and given not in names
        else columns.named(names, "label_column", given)
    )


def _up_to_last(present: Array) -> Array:
    return np.logical_or.accumulate(present[::-1])[::-1]


def _ragged(number: int, row: Row, width: int) -> Invalid:
    return Invalid(
        f"Row {number} has {len(row)} cells, and the rows above have {width}. If each line lists "
        "the things that it has, set layout to transactions."
    )
