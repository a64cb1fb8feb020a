"""Running a claimed job to its end: progress, cancelling, outages and the final status."""

import contextlib
import logging
import multiprocessing
import shutil
import signal
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from heatlink import times
from heatlink.errors import NotFound, Problem, Unavailable, problem_document
from heatlink.jobs import evaluation, export, factorization, importing, tuning
from heatlink.jobs.attempt import Attempt
from heatlink.logs import configure_logging
from heatlink.settings import Settings
from heatlink.store import blobs, jobs
from heatlink.store.database import Database
from heatlink.store.jobs import JobRow, Superseded
from heatlink.threads import end_with_parent

logger = logging.getLogger(__name__)

KINDS: dict[str, Callable[[Attempt], None]] = {
    "import": importing.run,
    "factorization": factorization.run,
    "evaluation": evaluation.run,
    "tuning": tuning.run,
    "recommendation_export": export.run,
}
# A crash takes down every job of its worker. After a second one, each runs in its own process,
# so that only the guilty one goes on to fail.
ISOLATED_AFTER = 2
WATCH_SECONDS, CANCEL_GRACE = 0.15, 0.4

_isolation_turn = threading.Lock()


def run(attempt: Attempt, shutdown: threading.Event) -> None:
    """An attempt that ends without saying how, for whatever reason, counts as a crash."""
    db, settings, job, folder = attempt.db, attempt.settings, attempt.job, attempt.folder
    try:
        if job.crashes < ISOLATED_AFTER:
            _run_here(attempt, shutdown)
        else:
            # Under a limit on connections, only one is set aside for such processes.
            with _isolation_turn if settings.database_connections else contextlib.nullcontext():
                _run_isolated(job, folder, shutdown)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        end(db, job.id, job.attempt, shutdown, crashed=not shutdown.is_set())


def assist(attempt: Attempt, shutdown: threading.Event) -> None:
    """Take part in another worker's job. Whatever goes wrong here, its owner does the rest."""
    attempt.is_helping, attempt.stopping = True, shutdown
    try:
        _outcome(attempt)
    finally:
        shutil.rmtree(attempt.folder, ignore_errors=True)


def _run_here(attempt: Attempt, shutdown: threading.Event) -> None:
    done = threading.Event()
    watcher = threading.Thread(target=_watch, args=(attempt, done, shutdown), daemon=True)
    watcher.start()
    ending = _outcome(attempt)
    done.set()
    watcher.join()
    job, columns = attempt.job, ending and ending | {"progress": attempt.progress}
    end(attempt.db, job.id, job.attempt, shutdown, columns)
    if ending:
        logger.info("Job %s", ending["status"], extra={"fields": {"job": job.id, "kind": job.kind}})
    with contextlib.suppress(Problem):
        while ending and blobs.purge(attempt.db):
            pass


def end(
    db: Database,
    id_: str,
    attempt: int,
    shutdown: threading.Event,
    columns: dict[str, Any] | None = None,
    crashed: bool = False,
) -> None:
    """Record the job's final columns, or with none hand it on, if this attempt still owns it.

    This outlasts an outage or a full disk. After a shutdown, another worker's sweep takes over.
    """
    while True:
        try:
            with contextlib.suppress(Superseded), db.writing() as conn:
                if columns:
                    jobs.write(conn, id_, attempt, finished_at=times.now(), **columns)
                else:
                    jobs.release(conn, crashed, id=id_, attempt=attempt)
            return
        except Problem:
            if shutdown.wait(0.5):
                return


def _outcome(attempt: Attempt) -> dict[str, Any] | None:
    """The job's final columns, or None if it is to resume later."""
    try:
        attempt.folder.mkdir(mode=0o700, parents=True)
        KINDS[attempt.job.kind](attempt)
    except BaseException as error:  # a panic in a Rust library is no Exception
        if attempt.cancelled:
            return {"status": "cancelled"}
        if attempt.stopping.is_set() or isinstance(error, Superseded | Unavailable):
            return None
        if isinstance(error, Problem):
            return {"status": "failed", "error": error.document()}
        logger.exception("Job failed", extra={"fields": {"job": attempt.job.id}})
        return {"status": "failed", "error": problem_document(500, _explained(error))}
    if attempt.cancelled:
        return {"status": "cancelled"}
    attempt.report(1)
    return {"status": "succeeded"}


def _explained(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "The worker ran out of memory. Give it more, or send less."
    if isinstance(error, OSError) and error.strerror:
        return (
            f"The worker cannot use its scratch folder in HEATLINK_DATA_DIR: {error.strerror}. "
            "Mend that, and submit the job again."
        )
    return "Heatlink failed. The worker's log has the cause."


def _watch(attempt: Attempt, done: threading.Event, shutdown: threading.Event) -> None:
    """Store progress, and pass on a cancellation, a shutdown, or the loss of the job."""
    job, stored, deadline = attempt.job, attempt.progress, None
    while not done.wait(WATCH_SECONDS):
        if shutdown.is_set():
            attempt.stop(cancelled=False)
        try:
            with attempt.db.snapshot() as conn:
                row = jobs.get(conn, job.id)
            if (row.status, row.attempt) != ("running", job.attempt):
                raise Superseded
            if row.cancelling:
                attempt.stop(cancelled=True)
                deadline = deadline or time.monotonic() + CANCEL_GRACE
                if time.monotonic() > deadline and not attempt.keeps_result:
                    # The job is deep in a library call. The fence stops it from writing again.
                    attempt.update(status="cancelled", finished_at=times.now())
            elif attempt.progress is not stored:
                attempt.update(progress=(stored := attempt.progress))
        except Superseded, NotFound:
            attempt.stop(cancelled=False)
        except Problem:
            continue  # an outage: look again at the next turn


def _run_isolated(job: JobRow, folder: Path, shutdown: threading.Event) -> None:
    child = multiprocessing.get_context("spawn").Process(
        target=_child, args=(job, folder), name="job"
    )
    child.start()
    while child.exitcode is None:
        if shutdown.is_set():
            child.terminate()
        child.join(0.2)


def _child(job: JobRow, folder: Path) -> None:
    settings, shutdown = Settings(), threading.Event()
    configure_logging(settings.log_level)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: shutdown.set())
    end_with_parent()
    db = Database(settings.url, settings.database_connections and 1, job.worker)
    _run_here(Attempt(db, settings, job, folder), shutdown)
