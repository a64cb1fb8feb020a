"""Factorization jobs, of an uploaded matrix or of a dataset's links."""

import io
import time
from dataclasses import replace
from typing import Any

from PIL import Image

from heatlink.errors import TooLarge
from heatlink.factorization import report
from heatlink.factorization.bits import BitMatrix, Factors, pack, unpack, words
from heatlink.factorization.solver import Options, Solver, compile_kernels
from heatlink.formats.matrices import read_matrix
from heatlink.formats.matrix import MAX_CELLS, Matrix
from heatlink.jobs.attempt import Attempt, Stopped, packed_arrays
from heatlink.jobs.links_matrix import LinksMatrix
from heatlink.schemas.factorizations import FactorizationOptions, MatrixLayout
from heatlink.store import blobs

CHECKPOINT_SECONDS = 3
MAX_POPULATION_BYTES = 1 << 29
MAX_LOSSLESS_CELLS = 1 << 27


def run(attempt: Attempt) -> None:
    given = attempt.options(FactorizationOptions)
    options = replace(Options(**dict(given)), seed=attempt.seed(given.seed))
    checkpoint = attempt.saved(blobs.CHECKPOINT)
    attempt.keeps_result = bool(checkpoint)
    attempt.report(attempt.progress["fraction"], stage="reading")
    if attempt.job.dataset is None:
        name = "".join(attempt.job.options["suffixes"])
        found = read_matrix(attempt.download(), name, attempt.options(MatrixLayout))
        matrix, source = packed(found), None
    else:
        source = LinksMatrix.of(attempt, MAX_CELLS, resumed=bool(checkpoint))
        matrix = source.core
    solver = new_solver(matrix, options)
    compile_kernels()
    stopped_by = _search(attempt, solver, checkpoint)
    outcome = Outcome(solver, stopped_by)
    if source is None:
        outcome.summary |= {
            "row_labels": found.row_labels,
            "column_labels": found.column_labels,
        }
    else:
        outcome.members, outcome.errors, facts = source.widen(outcome.members, outcome.errors)
        outcome.summary |= facts
        outcome.summary["error"] = len(outcome.errors)
        outcome.summary["false_negatives"] = (
            len(outcome.errors) - outcome.summary["false_positives"]
        )
    attempt.store(
        blobs.FACTORS,
        packed_arrays(rows=pack(outcome.members[0]), columns=pack(outcome.members[1])),
    )
    attempt.store(blobs.ERRORS, packed_arrays(cells=outcome.errors))
    attempt.store(blobs.PICTURE, outcome.picture)
    attempt.store_result(outcome.summary)


def packed(found: Matrix) -> BitMatrix:
    if isinstance(found.ones, tuple):
        return BitMatrix.of_pairs(found.shape, *found.ones)
    return BitMatrix.of_cells(found.ones, found.unknown)


def new_solver(matrix: BitMatrix, options: Options) -> Solver:
    height, width = matrix.shape
    if options.lossless and height * width > MAX_LOSSLESS_CELLS:
        raise TooLarge(
            f"lossless takes up to {MAX_LOSSLESS_CELLS:,} cells, not {height:,} × {width:,}."
            " Give a rank."
        )
    each = 8 * (options.rank or 256) * (words(height) + words(width))
    if (
        each * (options.population or (50 if options.method == "gbmf_paper" else 4))
        > MAX_POPULATION_BYTES
    ):
        raise TooLarge("The population would not fit in 512 MB. Lower the rank or the population.")
    return Solver(matrix, options)


def _search(attempt: Attempt, solver: Solver, checkpoint: bytes) -> str:
    saved_at = time.monotonic()

    def after_a_generation() -> None:
        nonlocal saved_at
        latest = solver.history[-1] | {
            "generation": solver.search.generation,
            "seconds": round(solver.seconds, 1),
        }
        attempt.report(solver.fraction, stage="searching", **latest)
        if time.monotonic() > saved_at + CHECKPOINT_SECONDS:
            attempt.checkpoint(solver.checkpoint())
            saved_at = time.monotonic()

    attempt.interrupt, attempt.keeps_result = solver.interrupt, True
    if attempt.stopping.is_set():
        solver.interrupt()
    stopped_by = solver.run(checkpoint, each=after_a_generation)
    if stopped_by == "cancelled" and not attempt.cancelled:
        raise Stopped  # a generation cut short would not repeat, so the last checkpoint stands
    return stopped_by


class Outcome:
    def __init__(self, solver: Solver, stopped_by: str) -> None:
        matrix, factors = solver.task.matrix, solver.factors
        self.summary: dict[str, Any] = solver.summary() | {"stopped_by": stopped_by}
        self.members = [
            unpack(side, size) for side, size in zip(factors, matrix.shape, strict=True)
        ]
        self.errors = report.wrong_cells(matrix, factors)
        self.picture = _png(matrix, factors)


def _png(matrix: BitMatrix, factors: Factors) -> bytes:
    image, file = Image.fromarray(report.picture(matrix, factors)), io.BytesIO()
    image.putpalette(report.COLOURS.tobytes())
    size = [side * min(max(900 // side, 1), 32) for side in image.size]
    image.resize((size[0], size[1]), Image.Resampling.NEAREST).save(file, "PNG", compress_level=3)
    return file.getvalue()
