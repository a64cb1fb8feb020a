"""A binary matrix as it was read, and the limits on its size."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from heatlink.arrays import Array
from heatlink.errors import Invalid, TooLarge

MAX_CELLS = 1 << 31
MAX_SIDE = 2_000_000
MAX_DENSE_CELLS = 1 << 28
Labels = list[str] | None


class Matrix(NamedTuple):
    shape: tuple[int, int]
    ones: tuple[Array, Array] | Array
    """Their rows and columns, or one boolean for every cell."""
    unknown: Array | None = None
    row_labels: Labels = None
    column_labels: Labels = None
    read_as: str = ""

    @classmethod
    def of_pairs(cls, rows: Sequence[str], columns: Sequence[str], labels: Iterable[str]) -> Matrix:
        row_labels, column_labels = list(labels), list(dict.fromkeys(columns))
        shape = checked_shape((len(row_labels), len(column_labels)))
        ones = indices(rows, row_labels), indices(columns, column_labels)
        return cls(shape, ones, None, row_labels, column_labels)


class Reading(NamedTuple):
    """How to read the cells that are not plainly 0 or 1."""

    blank: Literal["zero", "unknown"] | None
    """What the caller says that those with no value mean."""
    must_be_certain: bool
    """The factors are to add no ones, though they may cover any unknown cell."""
    threshold: float | None = None

    def are_unknown(self, gaps: int, zeros: int, spelling: str) -> bool:
        """A few gaps among many zeros are unknown. Many may be zeros that nobody wrote."""
        if self.blank is None and gaps and (gaps > zeros or self.must_be_certain):
            raise Invalid(
                f"{gaps:,} of the cells are {spelling} and {zeros:,} are 0, so a {spelling} cell "
                "could mean 0, or be unknown. Set blank to zero, or to unknown, which lets the "
                "factors cover those cells."
            )
        return self.blank != "zero"


def indices(values: Sequence[str], labels: list[str]) -> Array:
    places = {label: place for place, label in enumerate(labels)}
    return np.fromiter(map(places.__getitem__, values), np.int64, len(values))


def checked_shape(shape: Sequence[int], max_cells: int = MAX_CELLS) -> tuple[int, int]:
    if len(shape) != 2:
        raise Invalid(f"The array has {len(shape)} dimensions, and a matrix has 2.")
    height, width = map(int, shape)
    if height < 1 or width < 1:
        raise Invalid("The file holds no cells.")
    if height * width > max_cells or max(height, width) > MAX_SIDE:
        raise TooLarge(
            f"The matrix is {height:,} × {width:,}. The limits for this format are {max_cells:,} "
            f"cells and {MAX_SIDE:,} on a side."
        )
    return height, width


def bad_cell(row: int, column: int, value: object, advice: str = "") -> Invalid:
    """`row` and `column` count from 1."""
    return Invalid(
        f"Row {row}, column {column} holds {str(value)[:40]!r}. A cell must be 0/1, true/false, "
        f"yes/no, x or blank, or ? or NA for unknown. For other numbers, set threshold.{advice}"
    )
