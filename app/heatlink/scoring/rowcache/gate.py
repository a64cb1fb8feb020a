"""The lock between queries, which read the cached rows, and the folds that change them."""

import threading

STARVED_AFTER = 0.5  # seconds


class Gate:
    """Many readers or one writer.

    A reader on the event loop waits only for a write in progress, which is brief, never behind a
    waiting writer, which would make it wait for the slowest reader. Patient readers, in threads,
    stand back once the writer has been kept out for a while.
    """

    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._changed = threading.Condition(self._mutex)
        self._readers = 0
        self._writing = self._waiting = self._starved = False

    def enter(self, patient: bool) -> None:
        with self._mutex:
            while patient and self._starved:
                self._changed.wait()
            # Counted before the wait, so that the writer cannot come back in first.
            self._readers += 1
            while self._writing:
                self._changed.wait()

    def leave(self) -> None:
        with self._mutex:
            self._readers -= 1
            if self._waiting and not self._readers:
                # Handed over here, or a busy event loop would be back in before the writer woke.
                self._writing = True
                self._changed.notify_all()

    @property
    def has_readers(self) -> bool:
        return self._readers > 0

    def __enter__(self) -> None:
        with self._mutex:
            self._waiting, self._writing = True, not self._readers
            while not self._changed.wait_for(lambda: self._writing, STARVED_AFTER):
                self._starved = True
            self._waiting = self._starved = False

    def __exit__(self, *error: object) -> None:
        with self._mutex:
            self._writing = False
            self._changed.notify_all()
