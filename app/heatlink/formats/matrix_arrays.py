"""Matrices from formats that state their own shape: .npy, .npz, Matrix Market and Burmeister."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
import scipy.io
import scipy.sparse
from numpy.lib import format as npy

from heatlink.arrays import Array
from heatlink.errors import Invalid
from heatlink.formats.files import DAMAGED
from heatlink.formats.matrix import MAX_DENSE_CELLS, Gaps, Matrix, bad_cell, checked_shape

_UNREADABLE = (ValueError, TypeError, KeyError, IndexError, OverflowError, SyntaxError, TokenError)


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except (*_UNREADABLE, AttributeError, *DAMAGED) as error:
        raise Invalid(f"The {what} file cannot be read: {error}") from None


def read_npy(path: Path, gaps: Gaps) -> Matrix:
    with _reading(".npy"), path.open("rb") as file:
        checked_shape(_declared_shape(file, None), MAX_DENSE_CELLS)
        return _of_dense(np.load(path, mmap_mode="r"), gaps)


def read_npz(path: Path, gaps: Gaps) -> Matrix:
    with _reading(".npz"), zipfile.ZipFile(path) as archive, np.load(path) as arrays:
        for member in archive.infolist():
            with archive.open(member) as file:
                _declared_shape(file, member.file_size)
        if "format" in arrays:
            checked_shape(arrays["shape"].tolist())
            sparse = scipy.sparse.load_npz(path)
            if hasattr(sparse, "check_format"):
                sparse.check_format()  # loading trusts the indices
            return _of_sparse(sparse)
        if len(arrays) != 1:
            raise Invalid(f"The file holds the arrays {', '.join(arrays)}. Save only the matrix.")
        return _of_dense(next(iter(arrays.values())), gaps)


def read_matrix_market(text: str, gaps: Gaps) -> Matrix:
    data = text.strip().encode() + b"\n"
    with _reading("Matrix Market"):
        height, width, entries, layout, *_ = scipy.io.mminfo(io.BytesIO(data))
        checked_shape((height, width))
        if entries > len(data):
            raise Invalid(f"The file declares {entries:,} entries, but is too short for them.")
        found = scipy.io.mmread(io.BytesIO(data), spmatrix=False)
        return _of_dense(found, gaps) if layout == "array" else _of_sparse(found)


def read_burmeister(text: str) -> Matrix:
    """`B`, a name, the two counts, the row labels, the column labels, then a line of cells a
    row."""
    lines = [
        (number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()
    ]
    for start in (1, 2):  # the name may be blank
        counts = [line for _, line in lines[start : start + 2]]
        if len(counts) == 2 and all(count.isdecimal() and len(count) < 12 for count in counts):
            height, width = checked_shape([int(count) for count in counts], MAX_DENSE_CELLS)
            if len(rest := lines[start + 2 :]) == 2 * height + width:
                break
    else:
        raise Invalid("The .cxt file's counts do not match its numbers of labels and rows.")
    labels, rows = [line for _, line in rest[: height + width]], rest[height + width :]
    for row, (number, line) in enumerate(rows, 1):
        if len(line) != width:
            raise Invalid(f"Line {number} has {len(line)} cells, and {width} were declared.")
        if wrong := line.lstrip("Xx.?"):
            raise bad_cell(row, width - len(wrong) + 1, wrong[0], " In .cxt files, use X, . or ?.")
    cells = np.frombuffer("".join(line for _, line in rows).upper().encode(), "S1").reshape(
        height, width
    )
    return Matrix((height, width), cells == b"X", cells == b"?", labels[:height], labels[height:])


def _declared_shape(file: IO[bytes], size: int | None) -> tuple[int, ...]:
    is_first_version = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (
        npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    )(file)
    if size is not None and prod(shape) * dtype.itemsize > size:
        raise Invalid(f"An array declares the shape {shape}, but the file is too short for it.")
    return shape


def _check_numeric(values: Array) -> None:
    if values.dtype.kind not in "biuf":
        raise Invalid(f"The array holds {values.dtype}. Save it as booleans or numbers.")


def _of_dense(values: Array, gaps: Gaps) -> Matrix:
    shape = checked_shape(values.shape, MAX_DENSE_CELLS)
    _check_numeric(values)
    ones, unknown = np.asarray(values == 1), np.asarray(values != values)
    wrong = (values != 0) & ~ones & ~unknown
    if wrong.any():
        row, column = divmod(int(wrong.argmax()), shape[1])
        raise bad_cell(row + 1, column + 1, values[row, column])
    counts = int(np.count_nonzero(unknown)), int(np.count_nonzero(values == 0))
    return Matrix(shape, ones, unknown if gaps.are_unknown(*counts, "NaN") else None)


def _of_sparse(matrix: Any) -> Matrix:
    _check_numeric(matrix.data)
    cells = matrix.tocoo()
    for place in np.flatnonzero((cells.data != 0) & (cells.data != 1))[:1]:
        raise bad_cell(cells.row[place] + 1, cells.col[place] + 1, cells.data[place])
    ones = cells.data == 1
    return Matrix(checked_shape(cells.shape), (cells.row[ones], cells.col[ones]))
