"""Factorization jobs, of an uploaded matrix or of a dataset's links."""

import time

from heatlink.factorization.bits import pack
from heatlink.factorization.solver import Solver, compile_kernels
from heatlink.formats.matrices import read_matrix
from heatlink.formats.matrix import MAX_CELLS
from heatlink.jobs.attempt import Attempt, Stopped, packed_arrays
from heatlink.jobs.links_matrix import LinksMatrix
from heatlink.jobs.solving import Outcome, new_solver, packed
from heatlink.jobs.submission import QUICK_SECONDS
from heatlink.schemas.factorizations import FactorizationOptions, MatrixLayout
from heatlink.store import blobs

CHECKPOINT_SECONDS = 3


def run(attempt: Attempt) -> None:
    given = attempt.options(FactorizationOptions)
    checkpoint = attempt.last_checkpoint()
    attempt.keeps_result = bool(checkpoint)
    attempt.report(attempt.progress["fraction"], stage="reading")
    if attempt.job.dataset is None:
        name = "".join(attempt.job.options["suffixes"])
        found = read_matrix(
            attempt.download(), name, attempt.options(MatrixLayout), given.adds_no_ones
        )
        matrix, source = packed(found), None
    else:
        source = LinksMatrix.of(attempt, MAX_CELLS, resumed=bool(checkpoint))
        matrix = source.core
    solver = new_solver(matrix, given, attempt.seed(given.seed))
    compile_kernels()
    stopped_by = _search(attempt, solver, checkpoint)
    outcome = Outcome(solver, stopped_by)
    if source is None:
        outcome.label(found)
    else:
        source.widen(outcome)
    attempt.store(
        blobs.FACTORS,
        packed_arrays(rows=pack(outcome.members[0]), columns=pack(outcome.members[1])),
    )
    attempt.store(blobs.ERRORS, packed_arrays(cells=outcome.errors))
    attempt.store(blobs.PICTURE, outcome.picture)
    attempt.store_result(outcome.summary)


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
