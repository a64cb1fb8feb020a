"""A worker process. DBOS deals the jobs out; a sweeper keeps DBOS in step with the jobs table.

DBOS's state is disposable. Each attempt at a job is one workflow, named after both.
"""

import contextlib
import fcntl
import logging
import os
import secrets
import shutil
import signal
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from dbos import DBOS, SetWorkflowID

from heatlink.diffusion import pages, warmup
from heatlink.errors import Problem
from heatlink.evaluation import trial
from heatlink.factorization import solver
from heatlink.jobs import auto_tuning, runner
from heatlink.jobs.submission import QUEUES
from heatlink.logs import configure_logging
from heatlink.settings import Settings
from heatlink.store import jobs
from heatlink.store.database import Database
from heatlink.threads import repeat

logger = logging.getLogger("heatlink.jobs")

NICENESS = 5
SHUTDOWN_SECONDS = 10
_ENDED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]


class Worker:
    def __init__(self, settings: Settings, id_: str, scratch: Path) -> None:
        self.id, self.settings, self.scratch = id_, settings, scratch
        self.db = Database(settings.url)
        self.shutdown = threading.Event()
        self._enqueued: set[str] = set()
        self._beating_since = time.monotonic()
        self._workflow = DBOS.workflow(name="attempt", max_recovery_attempts=3)(
            lambda job, attempt: self._attempt(job, attempt)
        )

    def run(self) -> None:
        self.db.migrate()
        jobs.beat(self.db, self.id)
        repeat("heartbeat", self._beat, self.settings.worker_timeout_seconds / 5, self.shutdown)
        self._launch()
        repeat("dispatcher", self._enqueue, 0.05, self.shutdown)
        repeat("sweeper", self._sweep, 1, self.shutdown)
        repeat("tuning scheduler", lambda: auto_tuning.schedule(self.db), 2, self.shutdown)
        threading.Thread(target=compile_kernels, daemon=True).start()
        logger.info("Worker ready", extra={"fields": {"worker": self.id}})
        self.shutdown.wait()
        DBOS.destroy(workflow_completion_timeout_sec=SHUTDOWN_SECONDS)
        with contextlib.suppress(Problem):
            jobs.retire(self.db, self.id, crashed=False)

    def _launch(self) -> None:
        with self.db.dialect.queue_database() as url:
            DBOS(
                config={
                    "name": "heatlink",
                    "system_database_url": url,
                    "executor_id": self.id,
                    "application_version": "1",  # any release can resume any job
                    "use_listen_notify": False,
                    "sys_db_pool_size": 8,
                    "log_level": "ERROR",
                }
            )
            DBOS.launch()
            for name in QUEUES:
                DBOS.register_queue(name, worker_concurrency=1, polling_interval_sec=0.5)

    def _attempt(self, id_: str, attempt: int) -> None:
        if self.shutdown.is_set():
            return
        jobs.beat(self.db, self.id)  # a job's worker always has a row, by which it can be missed
        if job := jobs.claim(self.db, id_, attempt, self.id):
            runner.run(self.db, self.settings, job, self.scratch, self.shutdown)

    def _beat(self) -> None:
        try:
            jobs.beat(self.db, self.id)
        except Problem:
            self._beating_since = time.monotonic()

    def _enqueue(self) -> None:
        with self.db.snapshot() as conn:
            queued = {_name(job): job for job in jobs.unfinished(conn) if job.status == "queued"}
        for name, job in queued.items():
            if name not in self._enqueued:
                with SetWorkflowID(name):
                    DBOS.enqueue_workflow(job.queue, self._workflow, job.id, job.attempt)
        for queue in {job.queue for job in queued.values()}:
            DBOS.wake_queue(queue)
        self._enqueued = set(queued)

    def _sweep(self) -> None:
        """Hand on the jobs of dead workers, and those whose workflow ended without them."""
        timeout = self.settings.worker_timeout_seconds
        # After an outage every worker looks dead, until each has had time to say otherwise.
        grace = time.monotonic() - self._beating_since < timeout / 2
        for worker in jobs.silent_workers(self.db, 86_400 if grace else timeout):
            logger.warning("Taking over from a dead worker", extra={"fields": {"worker": worker}})
            DBOS.recover_workflows([worker])
            jobs.retire(self.db, worker, crashed=True)
        ended = DBOS.list_workflows(status=_ENDED, load_input=False, load_output=False, limit=100)
        if names := [workflow.workflow_id for workflow in ended]:
            with self.db.writing() as conn:
                for job in jobs.unfinished(conn):
                    # A running job's workflow may be a duplicate that found it claimed.
                    if _name(job) in names and job.status == "queued":
                        jobs.requeue(conn, job.id, job.attempt, crashed=False)
            DBOS.delete_workflows(names)
        self._enqueued = set()  # DBOS may have lost some; enqueueing twice does nothing


def compile_kernels() -> None:
    """Those for lists come last, by when the API process has left them in Numba's cache."""
    for module in (solver, trial, warmup, pages):
        module.compile_kernels()


def _name(job: jobs.JobRow) -> str:
    return f"{job.id}.{job.attempt}"


@contextlib.contextmanager
def _scratch_folder(root: Path, id_: str) -> Iterator[Path]:
    """A locked folder for this worker's files. Unlocked ones were left by a crash, and go."""
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = root / id_
    with (root / "lock").open("a") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        for other in root.glob("*/lock"):
            with contextlib.suppress(OSError), other.open("a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(other.parent)
        folder.mkdir()
        held = (folder / "lock").open("a")
        fcntl.flock(held, fcntl.LOCK_EX)
    with held:
        yield folder
        shutil.rmtree(folder, ignore_errors=True)


def _await_end_of_input(shutdown: threading.Event) -> None:
    os.read(0, 1)
    shutdown.set()


def work(supervised_as: str | None = None) -> None:
    """Run until SIGTERM or SIGINT; if supervised, also until standard input closes."""
    settings, id_ = Settings(), supervised_as or secrets.token_hex(8)
    configure_logging(settings.log_level)
    os.nice(NICENESS)
    with _scratch_folder(settings.data_dir.resolve() / "scratch", id_) as scratch:
        worker = Worker(settings, id_, scratch)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: worker.shutdown.set())
        if supervised_as:
            threading.Thread(
                target=_await_end_of_input, args=(worker.shutdown,), daemon=True
            ).start()
        worker.run()
    logging.shutdown()
    os._exit(0)  # a compiling or abandoned thread must not hold up the exit


if __name__ == "__main__":
    work(sys.argv[1])
