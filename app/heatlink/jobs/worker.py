"""A worker process. DBOS deals out the attempts at jobs, each as one workflow named after both.
A large job has child workflows, by which other workers take part in it.

Its state is disposable: any job that may start is enqueued, which does nothing if it already is.
"""

import contextlib
import logging
import os
import secrets
import signal
import sys
import threading
import time
from pathlib import Path
from typing import cast

from dbos import DBOS, DBOSConfig, SetWorkflowID

from heatlink.errors import Problem
from heatlink.evaluation import static
from heatlink.factorization import solver
from heatlink.jobs import auto_tuning, runner, scratch, supervisor
from heatlink.jobs.attempt import Attempt
from heatlink.jobs.submission import QUEUES
from heatlink.lists import warmup
from heatlink.logs import configure_logging
from heatlink.settings import Settings
from heatlink.store import jobs
from heatlink.store.database import Database
from heatlink.store.jobs import JobRow
from heatlink.threads import repeat

logger = logging.getLogger("heatlink.jobs")

NICENESS = 5
SHUTDOWN_SECONDS = 10
_ENDED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]


class Worker:
    def __init__(self, settings: Settings, id_: str, folder: Path) -> None:
        self.id, self.settings, self.folder = id_, settings, folder
        # One connection is for a job that runs in isolation, and one for the heartbeat, which
        # must not wait behind the jobs.
        self.db = Database.of(settings, reserved=2, owner=id_)
        self._heart = Database(settings.url, 1, id_)
        self.shutdown = threading.Event()
        self._enqueued: set[str] = set()
        self._beating_since = time.monotonic()
        self._workflow = DBOS.workflow(name="attempt", max_recovery_attempts=3)(
            lambda job, attempt: self._attempt(job, attempt)
        )
        self._child = DBOS.workflow(name="assistance", max_recovery_attempts=1)(
            lambda job, attempt: self._assist(job, attempt)
        )

    def run(self) -> None:
        self.db.migrate()
        jobs.beat(self._heart, self.id)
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
            jobs.forget(self.db, self.id)

    def _launch(self) -> None:
        with self.db.dialect.queue_database() as storage:
            options = {
                "name": "heatlink",
                "executor_id": self.id,
                "application_version": "1",  # any release can resume any job
                "use_listen_notify": False,
                "log_level": "ERROR",
            }
            DBOS(config=cast(DBOSConfig, options | storage))
            DBOS.launch()
            for name in QUEUES:
                DBOS.register_queue(name, worker_concurrency=1, polling_interval_sec=0.5)

    def _attempt(self, id_: str, attempt: int) -> None:
        if self.shutdown.is_set():
            return
        jobs.beat(self._heart, self.id)  # a job's worker has a row, by which it can be missed
        try:
            job = jobs.claim(self.db, id_, attempt, self.id)
        except Problem:  # the claim may have been committed all the same
            runner.end(self.db, id_, attempt, self.shutdown)
        else:
            if job:
                own = self._attempt_at(job)
                own.invite = lambda count: self._invite(job, count)
                runner.run(own, self.shutdown)

    def _attempt_at(self, job: JobRow) -> Attempt:
        return Attempt(self.db, self.settings, job, self.folder / f"{job.id}.{job.attempt}")

    def _invite(self, job: JobRow, count: int) -> None:
        """The job holds this worker's slot in its queue, so the children go to other workers."""
        for _ in range(count):
            DBOS.enqueue_workflow(job.queue, self._child, job.id, job.attempt)

    def _assist(self, id_: str, attempt: int) -> None:
        with contextlib.suppress(Problem):
            with self.db.snapshot() as conn:
                job = jobs.get(conn, id_)
            if (job.status, job.attempt) == ("running", attempt):
                logger.info("Helping with a job", extra={"fields": {"job": id_}})
                runner.assist(self._attempt_at(job), self.shutdown)

    def _beat(self) -> None:
        try:
            jobs.beat(self._heart, self.id)
        except Problem:
            self._beating_since = time.monotonic()

    def _enqueue(self) -> None:
        with self.db.snapshot() as conn:
            queued = {f"{job.id}.{job.attempt}": job for job in jobs.startable(conn)}
        for name, job in queued.items():
            if name not in self._enqueued:
                with SetWorkflowID(name):
                    DBOS.enqueue_workflow(job.queue, self._workflow, job.id, job.attempt)
        for queue in {job.queue for job in queued.values()}:
            DBOS.wake_queue(queue)
        self._enqueued = set(queued)

    def _sweep(self) -> None:
        """Hand on the jobs of dead workers, and drop the workflows that have ended."""
        timeout = self.settings.worker_timeout_seconds
        # After an outage every worker looks dead, until each has had time to say otherwise.
        grace = time.monotonic() - self._beating_since < timeout / 2
        for worker in jobs.silent_workers(self.db, 86_400 if grace else timeout):
            logger.warning("Taking over from a dead worker", extra={"fields": {"worker": worker}})
            jobs.mark_dead(self.db, worker)
            DBOS.recover_workflows([worker])
            jobs.forget(self.db, worker)
        ended = DBOS.list_workflows(status=_ENDED, load_input=False, load_output=False, limit=100)
        if ended:  # which frees the name of any attempt that could not be claimed
            DBOS.delete_workflows([workflow.workflow_id for workflow in ended])
        self._enqueued = set()


def compile_kernels() -> None:
    """Those for lists come last, by when the API process has left them in Numba's cache."""
    for module in (solver, warmup, static):
        module.compile_kernels()


def work(supervised_as: str | None = None) -> None:
    """Run until SIGTERM or SIGINT; if supervised, also until the supervisor has gone."""
    settings, id_ = Settings(), supervised_as or secrets.token_hex(8)
    configure_logging(settings.log_level)
    os.nice(NICENESS)
    with scratch.own_folder(settings.scratch_dir, id_) as folder:
        worker = Worker(settings, id_, folder)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: worker.shutdown.set())
        if supervised_as:
            arguments = (worker.shutdown,)
            threading.Thread(target=supervisor.keep_in_touch, args=arguments, daemon=True).start()
        worker.run()
    logging.shutdown()
    os._exit(0)  # a compiling or abandoned thread must not hold up the exit


if __name__ == "__main__":
    work(sys.argv[1])
