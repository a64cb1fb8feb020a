"""Matrices from formats that state their shape: .npy, .npz, .mat, Matrix Market and Burmeister."""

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
from scipy.io.matlab import MatReadError, matfile_version

from heatlink.arrays import Array
from heatlink.errors import Invalid
from heatlink.formats.files import DAMAGED
from heatlink.formats.grids import quoted
from heatlink.formats.matrices.matrix import (
    MAX_CELLS,
    MAX_DENSE_CELLS,
    Matrix,
    Reading,
    bad_cell,
    checked_shape,
)

_UNREADABLE = (ValueError, TypeError, KeyError, IndexError, OverflowError, SyntaxError, TokenError)


@contextmanager
def _refusing(what: str) -> Iterator[None]:
    try:
        yield
    except (*_UNREADABLE, AttributeError, MatReadError, *DAMAGED) as error:
        raise Invalid(f"The {what} file cannot be read: {error}") from None


def read_npy(path: Path, reading: Reading) -> Matrix:
    with _refusing(".npy"), path.open("rb") as file:
        checked_shape(_declared_shape(file, None), MAX_DENSE_CELLS)
        return _of_dense(np.load(path, mmap_mode="r"), reading)


def read_npz(path: Path, reading: Reading) -> Matrix:
    with _refusing(".npz"), zipfile.ZipFile(path) as archive, np.load(path) as arrays:
        for member in archive.infolist():
            with archive.open(member) as file:
                _declared_shape(file, member.file_size)
        if "format" in arrays:
            checked_shape(arrays["shape"].tolist())
            sparse = scipy.sparse.load_npz(path)
            if hasattr(sparse, "check_format"):
                sparse.check_format()  # loading trusts the indices
            return _of_sparse(sparse, reading)
        if len(arrays) != 1:
            raise Invalid(f"The file holds the arrays {', '.join(arrays)}. Save only the matrix.")
        return _of_dense(next(iter(arrays.values())), reading)


def read_mat(path: Path, name: str | None, reading: Reading) -> Matrix:
    """`name` chooses among its variables."""
    with _refusing(".mat"), path.open("rb") as file:
        if matfile_version(file)[0] > 1:
            raise Invalid("This .mat file is of version 7.3. Save it with the flag -v7.")
        found = {
            variable: (shape, kind)
            for variable, shape, kind in scipy.io.whosmat(file)
            if kind not in ("char", "cell", "struct")
            and prod(shape) > 1
            and name in (None, variable)
        }
        if len(found) != 1:
            names = quoted(variable for variable, *_ in scipy.io.whosmat(file))
            raise Invalid(f"The file has the variables {names}. Set sheet to a matrix among them.")
        [(variable, (shape, kind))] = found.items()
        checked_shape(shape, MAX_CELLS if kind == "sparse" else MAX_DENSE_CELLS)
        values = scipy.io.loadmat(file, variable_names=[variable], spmatrix=False)[variable]
        if scipy.sparse.issparse(values):
            values.check_format()
            return _of_sparse(values, reading)
        return _of_dense(values, reading)


def read_matrix_market(text: str, reading: Reading) -> Matrix:
    data = text.strip().encode() + b"\n"
    with _refusing("Matrix Market"):
        height, width, entries, layout, *_ = scipy.io.mminfo(io.BytesIO(data))
        checked_shape((height, width))
        if entries > len(data):
            raise Invalid(f"The file declares {entries:,} entries, but is too short for them.")
        found = scipy.io.mmread(io.BytesIO(data), spmatrix=False)
        return _of_dense(found, reading) if layout == "array" else _of_sparse(found, reading)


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


def _of_dense(values: Array, reading: Reading) -> Matrix:
    shape = checked_shape(values.shape, MAX_DENSE_CELLS)
    _check_numeric(values)
    unknown, values = np.asarray(values != values), _thresholded(values, reading)
    ones = np.asarray(values == 1)
    wrong = (values != 0) & ~ones & ~unknown
    if wrong.any():
        row, column = divmod(int(wrong.argmax()), shape[1])
        raise bad_cell(row + 1, column + 1, values[row, column])
    counts = int(np.count_nonzero(unknown)), int(np.count_nonzero(~ones & ~unknown))
    return Matrix(shape, ones, unknown if reading.are_unknown(*counts, "NaN") else None)


def _thresholded(values: Array, reading: Reading) -> Array:
    return values if reading.threshold is None else np.asarray(values >= reading.threshold)


def _of_sparse(matrix: Any, reading: Reading) -> Matrix:
    _check_numeric(matrix.data)
    cells = matrix.tocoo()
    cells.data = _thresholded(cells.data, reading)
    for place in np.flatnonzero((cells.data != 0) & (cells.data != 1))[:1]:
        raise bad_cell(cells.row[place] + 1, cells.col[place] + 1, cells.data[place])
    ones = cells.data == 1
    return Matrix(checked_shape(cells.shape), (cells.row[ones], cells.col[ones]))
