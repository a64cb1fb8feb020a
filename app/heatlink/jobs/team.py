"""One job on several workers.

The job's owner stores a copy of the dataset, and invites the others. All then run the same code on
that copy, and at each `map` claim parts until none is left. A part's result is stored, so it
outlives any worker, and one that is overdue is simply made again.
"""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from zipfile import ZipFile

from heatlink.arrays import cores, in_threads
from heatlink.jobs import copies
from heatlink.jobs.attempt import Attempt, Stopped, packed_arrays, unpacked_arrays
from heatlink.lists.blocks import Columns, Work, joined
from heatlink.store import blobs, datasets, jobs
from heatlink.store.contents import Contents, Stored

MIN_LINKS = 100_000  # of a dataset whose jobs are worth sharing
MAX_PARTS = 128  # of one `map`
MIN_PATIENCE, LOOK_SECONDS = 0.5, 0.01
_PREFIX = f"{blobs.SHARED}{version('heatlink')}-"  # another release may divide a job otherwise
COPY, IS_COPIED = f"{_PREFIX}copy", f"{_PREFIX}copied"


class Team:
    def __init__(self, attempt: Attempt, may_share: bool = True) -> None:
        self.attempt, self._may_share = attempt, may_share
        self._is_shared = False
        self._rounds = itertools.count()
        self._longest = 0.0
        """In seconds, of the parts that were made here."""

    @contextmanager
    def reading(
        self, keys: Sequence[int], wanted: Sequence[str], stride_of: Callable[[int], int]
    ) -> Iterator[list[Contents]]:
        """The job's dataset and any others, as every member sees them. Their links are to be read
        with the `wanted` fields, and the stride for their number."""
        attempt, path = self.attempt, self.attempt.folder / COPY
        is_copied = bool(attempt.saved(IS_COPIED))
        timeout = attempt.settings.worker_timeout_seconds
        others = jobs.worker_count(attempt.db, timeout) - 1 if self._may_share else 0
        if is_copied:
            attempt.download(COPY)
        elif attempt.is_helping:
            raise Stopped
        else:
            with attempt.db.snapshot() as conn:
                rows = [datasets.get(conn, key) for key in keys]
                stored: list[Contents] = [Stored(attempt.db.dialect, conn, row) for row in rows]
                if others < 1 or rows[0].link_count < MIN_LINKS:
                    yield stored
                    return
                with ZipFile(path, "w") as archive:
                    for contents in stored:
                        copies.write(archive, contents, wanted, stride_of(contents.row.link_count))
            attempt.store_file(COPY, path)
            attempt.store(IS_COPIED, b"1")
        self._is_shared = True
        attempt.invite(others)
        with ZipFile(path) as archive:
            yield [copies.Copy(archive, key) for key in keys]
        path.unlink()

    def map(self, work: Work, blocks: Sequence[slice]) -> Iterable[Columns]:
        """A `Mapper`. Its own share is done at once, and the rest is awaited as it is read."""
        if not self._is_shared:
            return in_threads(work, blocks)
        attempt, name = self.attempt, f"{_PREFIX}{next(self._rounds)}"
        parts = [*itertools.batched(blocks, -(-len(blocks) // MAX_PARTS), strict=False)]

        def make(number: int) -> bytes:
            began = time.monotonic()
            data = packed_arrays(**joined(map(work, parts[number])))
            self._longest = max(self._longest, time.monotonic() - began)
            return data

        def take_turns(_: int) -> None:
            number, data = -1, b""
            while (number := self._hand_in(name, number, data)) < len(parts):
                data = b"" if attempt.saved(f"{name}.{number}") else make(number)

        def awaited() -> Iterator[Columns]:
            deadline = time.monotonic() + max(2 * self._longest, MIN_PATIENCE)
            for number in range(len(parts)):
                while not (data := attempt.saved(f"{name}.{number}")):
                    if attempt.stopping.wait(LOOK_SECONDS) or time.monotonic() > deadline:
                        self._hand_in(name, number, make(number))
                yield unpacked_arrays(data)

        in_threads(take_turns, range(cores()))
        return awaited()

    def _hand_in(self, name: str, number: int, data: bytes) -> int:
        """Store any result of a part, and claim the next. The fence makes members take turns."""
        job, counter = self.attempt.job, f"{name}.claimed.{self.attempt.job.attempt}"
        with self.attempt.writing() as conn:
            if data:
                blobs.put(conn, job.id, f"{name}.{number}", data)
            claimed = int(blobs.chunk(conn, job.id, counter, 0) or 0)
            blobs.put(conn, job.id, counter, b"%d" % (claimed + 1))
        return claimed
