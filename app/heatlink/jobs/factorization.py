"""Factorization jobs, of an uploaded matrix or of a dataset's links."""

import time

from heatlink.factorization.solver import Solver, compile_kernels
from heatlink.formats.matrices.layouts import read_matrix
from heatlink.formats.matrices.matrix import MAX_CELLS
from heatlink.jobs import stored_factors
from heatlink.jobs.attempt import Attempt, Stopped
from heatlink.jobs.factor_result import FactorResult
from heatlink.jobs.links_matrix import LinksMatrix
from heatlink.jobs.solving import labels_of, new_solver, packed
from heatlink.jobs.submission import QUICK_SECONDS
from heatlink.schemas.factorizations import FactorizationOptions, MatrixLayout

CHECKPOINT_SECONDS = 3


def run(attempt: Attempt) -> None:
    given = attempt.options(FactorizationOptions)
    checkpoint = attempt.last_checkpoint()
    attempt.keeps_result = bool(checkpoint)
    attempt.report(attempt.progress["fraction"], stage="reading")
    more: dict[str, float] = {}
    if attempt.job.dataset is None:
        name = "".join(attempt.job.options["suffixes"])
        found = read_matrix(
            attempt.download(), name, attempt.options(MatrixLayout), given.adds_no_ones
        )
        matrix, labels = packed(found), (found.row_labels, found.column_labels)
    else:
        source = LinksMatrix.of(attempt, MAX_CELLS, resumed=bool(checkpoint))
        matrix, labels = source.core, source.labels(attempt, given)
        if given.false_positive_weight is None:
            given.false_positive_weight = source.weight_for_groups
        more = {} if given.lossless else {"patience": source.patience}
    solver = new_solver(matrix, given, attempt.seed(given.seed), labels[0], labels[1], **more)
    compile_kernels()
    result = FactorResult.of(solver, _search(attempt, solver, checkpoint))
    if attempt.job.dataset is None:
        result.facts |= labels_of(found)
    else:
        source.widen(result)
    stored_factors.store(attempt, result)


def _search(attempt: Attempt, solver: Solver, checkpoint: bytes) -> str:
    saved_at = time.monotonic()
    is_presumed_quick = attempt.job.queue == "quick" and not solver.options.time_limit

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
            if is_presumed_quick and solver.seconds > QUICK_SECONDS:
                attempt.update(queue="search")  # where it resumes from that checkpoint
                attempt.stop(cancelled=False)

    attempt.interrupt, attempt.keeps_result = solver.interrupt, True
    if attempt.stopping.is_set():
        solver.interrupt()
    stopped_by = solver.run(checkpoint, each=after_a_generation)
    if stopped_by == "cancelled" and not attempt.cancelled:
        raise Stopped  # a generation cut short would not repeat, so the last checkpoint stands
    return stopped_by
