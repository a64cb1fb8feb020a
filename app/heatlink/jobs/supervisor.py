"""Keeping worker processes alive beside the API."""

import contextlib
import logging
import secrets
import subprocess
import sys
import threading
from collections.abc import Iterator

from heatlink.errors import Problem
from heatlink.store import jobs
from heatlink.store.database import Database

logger = logging.getLogger(__name__)

EXIT_SECONDS = 15


@contextlib.contextmanager
def supervising(db: Database, count: int) -> Iterator[None]:
    stopping = threading.Event()
    threads = [threading.Thread(target=_keep_one, args=(db, stopping)) for _ in range(count)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for thread in threads:
            thread.join()


def _keep_one(db: Database, stopping: threading.Event) -> None:
    while not stopping.is_set():
        id_ = secrets.token_hex(8)
        # The worker exits when its input closes, so it never outlives a killed server.
        command = [sys.executable, "-P", "-m", "heatlink.jobs.worker", id_]
        with subprocess.Popen(command, stdin=subprocess.PIPE) as worker:
            while worker.poll() is None and not stopping.wait(0.2):
                pass
            try:
                worker.communicate(timeout=EXIT_SECONDS)
            except subprocess.TimeoutExpired:
                worker.kill()
        if worker.returncode:
            logger.warning("A worker exited with code %s", worker.returncode)
            with contextlib.suppress(Problem):
                jobs.mark_dead(db, id_)
        stopping.wait(1)
