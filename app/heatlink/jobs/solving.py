"""From a matrix and options to an outcome, for the job and for `heatlink factorize` alike."""

import io
from dataclasses import replace
from typing import Any

from PIL import Image

from heatlink.errors import TooLarge
from heatlink.factorization import genetic, paper, rank, report
from heatlink.factorization.bits import BitMatrix, Factors, unpack, words
from heatlink.factorization.solver import Options, Solver
from heatlink.formats.matrix import Matrix
from heatlink.schemas.factorizations import FactorizationOptions

MAX_POPULATION_BYTES = 1 << 29
MAX_LOSSLESS_CELLS = 1 << 27


def packed(found: Matrix) -> BitMatrix:
    if isinstance(found.ones, tuple):
        return BitMatrix.of_pairs(found.shape, *found.ones)
    return BitMatrix.of_cells(found.ones, found.unknown)


def new_solver(matrix: BitMatrix, given: FactorizationOptions, seed: int) -> Solver:
    named = given.model_dump(include=set(FactorizationOptions.model_fields))
    options = replace(Options(**named), seed=seed)
    height, width = matrix.shape
    if options.lossless and height * width > MAX_LOSSLESS_CELLS:
        raise TooLarge(
            f"lossless takes up to {MAX_LOSSLESS_CELLS:,} cells, not {height:,} × {width:,}."
            " Give a rank."
        )
    bytes_each = 8 * (options.rank or rank.MAX_RANK) * (words(height) + words(width))
    fitting = MAX_POPULATION_BYTES // bytes_each
    usual = paper.POPULATION if options.method == "gbmf_paper" else genetic.POPULATION_IF_LARGE
    if (options.population or usual) > fitting:
        raise TooLarge("The population would not fit in 512 MB. Lower the rank or the population.")
    solver = Solver(matrix, options)
    solver.task.min_population = min(solver.task.min_population, fitting)
    return solver


class Outcome:
    def __init__(self, solver: Solver, stopped_by: str) -> None:
        matrix, factors = solver.task.matrix, solver.factors
        self.summary: dict[str, Any] = solver.summary() | {"stopped_by": stopped_by}
        self.members = [
            unpack(side, size) for side, size in zip(factors, matrix.shape, strict=True)
        ]
        self.errors = report.wrong_cells(matrix, factors)
        self.picture = _png(matrix, factors)

    def label(self, found: Matrix) -> None:
        self.summary |= {"row_labels": found.row_labels, "column_labels": found.column_labels}


def _png(matrix: BitMatrix, factors: Factors) -> bytes:
    image, file = Image.fromarray(report.picture(matrix, factors)), io.BytesIO()
    image.putpalette(report.COLOURS.tobytes())
    size = [side * min(max(900 // side, 1), 32) for side in image.size]
    image.resize((size[0], size[1]), Image.Resampling.NEAREST).save(file, "PNG", compress_level=3)
    return file.getvalue()
