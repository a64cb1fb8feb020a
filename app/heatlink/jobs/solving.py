"""From a matrix and options to a solver, for the job and for `heatlink factorize` alike."""

from dataclasses import replace
from typing import Any

import numpy as np

from heatlink.errors import Invalid, TooLarge
from heatlink.factorization import genetic, paper, rank
from heatlink.factorization.bits import BitMatrix, words
from heatlink.factorization.solver import Options, Solver
from heatlink.formats.matrices.matrix import Labels, Matrix
from heatlink.jobs.factor_result import column_indices
from heatlink.schemas.factorizations import FactorizationOptions

MAX_POPULATION_BYTES = 1 << 29
MAX_LOSSLESS_CELLS = 1 << 27


def packed(found: Matrix) -> BitMatrix:
    if isinstance(found.ones, tuple):
        return BitMatrix.of_pairs(found.shape, *found.ones)
    return BitMatrix.of_cells(found.ones, found.unknown)


def new_solver(
    matrix: BitMatrix,
    given: FactorizationOptions,
    seed: int,
    rows: Labels,
    columns: Labels,
    **more: Any,
) -> Solver:
    """`rows` and `columns` are the labels, and `more` further fields of `Options`."""
    height, width = matrix.shape
    named = given.model_dump(include=set(FactorizationOptions.model_fields), exclude_none=True)
    fixed = column_indices(given.fixed_factors, columns, width, "fixed_factors")
    options = replace(
        Options(**named, **more),
        seed=seed,
        fixed_factors=[*map(list, dict.fromkeys(map(tuple, fixed)))],
    )
    if options.lossless:
        _check_rows_fit(matrix, options, rows)
    if options.lossless and height * width > MAX_LOSSLESS_CELLS:
        raise TooLarge(
            f"lossless takes up to {MAX_LOSSLESS_CELLS:,} cells, not {height:,} × {width:,}."
            " Give a rank."
        )
    bytes_each = 8 * (options.rank or rank.MAX_RANK + len(fixed)) * (words(height) + words(width))
    fitting = MAX_POPULATION_BYTES // bytes_each
    usual = paper.POPULATION if options.method == "gbmf_paper" else genetic.POPULATION_IF_LARGE
    if (options.population or usual) > fitting:
        raise TooLarge("The population would not fit in 512 MB. Lower the rank or the population.")
    solver = Solver(matrix, options)
    solver.task.min_population = min(solver.task.min_population, fitting)
    return solver


def labels_of(found: Matrix) -> dict[str, Any]:
    return {name: getattr(found, name) for name in ("row_labels", "column_labels", "read_as")}


def _check_rows_fit(matrix: BitMatrix, options: Options, labels: Labels) -> None:
    per_row, per_factor = options.max_factors_per_row, options.max_columns_per_factor
    sizes = np.bitwise_count(matrix.rows.ones).sum(axis=1)
    if per_row and per_factor and sizes.max() > per_row * per_factor:
        row = int(sizes.argmax())
        name = f"The row {labels[row]!r}" if labels else f"Row {row + 1}"
        raise Invalid(
            f"{name} has {sizes[row]:,} ones, and {per_row:,} factors of {per_factor:,} columns"
            f" hold only {per_row * per_factor:,}."
            " Raise max_factors_per_row or max_columns_per_factor, or drop lossless."
        )
