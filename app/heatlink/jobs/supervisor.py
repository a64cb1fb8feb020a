"""Keeping worker processes alive beside the API.

A worker and its supervisor share a socket. The worker sends a pulse on it, and is replaced if that
stops. It exits when the socket closes, so it never outlives a killed server.
"""

import contextlib
import logging
import secrets
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator

from heatlink.errors import Problem
from heatlink.settings import Settings
from heatlink.store import jobs
from heatlink.store.database import Database

logger = logging.getLogger(__name__)

PULSE_SECONDS = 0.2
START_SECONDS, EXIT_SECONDS = 120, 15


@contextlib.contextmanager
def supervising(settings: Settings, count: int) -> Iterator[None]:
    stopping = threading.Event()
    threads = [threading.Thread(target=_keep_one, args=(settings, stopping)) for _ in range(count)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for thread in threads:
            thread.join()


def _keep_one(settings: Settings, stopping: threading.Event) -> None:
    while not stopping.is_set():
        id_ = secrets.token_hex(8)
        ours, theirs = socket.socketpair()
        command = [sys.executable, "-P", "-m", "heatlink.jobs.worker", id_]
        with theirs:
            worker = subprocess.Popen(command, stdin=theirs.fileno())
        with ours:
            is_frozen = _falls_silent(ours, 2 * settings.worker_timeout_seconds, stopping)
        with contextlib.suppress(subprocess.TimeoutExpired):
            worker.wait(0 if is_frozen else EXIT_SECONDS)
        worker.kill()
        if code := worker.wait():
            logger.warning("A worker %s", "froze" if is_frozen else f"exited with code {code}")
            # Opened only now, in place of the connections that the worker had.
            with contextlib.suppress(Problem), contextlib.closing(Database(settings.url, 1)) as db:
                jobs.mark_dead(db, id_)
        stopping.wait(1)


def _falls_silent(line: socket.socket, seconds: float, stopping: threading.Event) -> bool:
    """Listen until the worker exits, `stopping` is set, or the pulse has stopped for `seconds`."""
    line.settimeout(PULSE_SECONDS)
    patience: float = START_SECONDS
    while not stopping.is_set():
        try:
            if not line.recv(4096):
                break
            patience = seconds
        except TimeoutError:
            patience -= PULSE_SECONDS  # not by the clock, which runs on while a machine sleeps
            if patience <= 0:
                return True
        except ConnectionError:
            break
    return False


def keep_in_touch(shutdown: threading.Event) -> None:
    """The worker's side: send the pulse, and set `shutdown` once the supervisor has gone."""
    line = socket.socket(fileno=sys.stdin.fileno())
    with contextlib.suppress(OSError):
        while not shutdown.wait(PULSE_SECONDS):
            line.send(b".")
    line.detach()
    shutdown.set()
