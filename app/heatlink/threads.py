"""Background threads that outlast a failure."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable

from heatlink.errors import Problem

logger = logging.getLogger(__name__)

RETRY_SECONDS = 1.0


def repeat(
    name: str, step: Callable[[], None], rest: float, stopping: threading.Event
) -> threading.Thread:
    """Call `step` until `stopping` is set, with `rest` seconds between the calls."""

    def run() -> None:
        was_failing = False
        while not stopping.is_set():
            try:
                step()
                pause, was_failing = rest, False
            except Exception as error:
                if not (was_failing or isinstance(error, Problem) or stopping.is_set()):
                    logger.exception("The %s failed, and will keep trying", name)
                    was_failing = True
                pause = RETRY_SECONDS
            if pause:
                stopping.wait(pause)

    thread = threading.Thread(target=run, name=name, daemon=True)
    thread.start()
    return thread


def end_with_parent() -> None:
    """In a child of `multiprocessing`: shut down as on SIGTERM if the parent is killed."""

    def watch(parent: multiprocessing.process.BaseProcess) -> None:
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)

    if parent := multiprocessing.parent_process():
        threading.Thread(target=watch, args=(parent,), name="parent watch", daemon=True).start()
