"""One attempt at a job: what the job's code may call while it runs."""

import io
import mmap
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import numpy as np
import orjson
from pydantic import BaseModel
from sqlalchemy import Connection

from heatlink.arrays import Array
from heatlink.settings import Settings
from heatlink.store import blobs, jobs
from heatlink.store.database import Database
from heatlink.store.jobs import JobRow
from heatlink.store.log import Edit, editing


class Stopped(Exception):
    """The job gave way to a cancellation or a shutdown."""


class Attempt:
    """Every write checks, in its own transaction, that this attempt still owns the job."""

    def __init__(self, db: Database, settings: Settings, job: JobRow, folder: Path) -> None:
        self.db, self.settings, self.job, self.folder = db, settings, job, folder
        self.progress: dict[str, Any] = dict(job.progress)
        self.stopping = threading.Event()
        self.cancelled = False
        self.keeps_result = False
        """Set by a job that, if cancelled now, will promptly store what it has."""
        self.interrupt: Callable[[], object] = lambda: None
        """Set by a job to break off work that does not call `check`."""
        self.invite: Callable[[int], None] = lambda count: None
        """Set by the worker, to ask so many others for help."""
        self.is_helping = False
        """Whether the job is another worker's, who alone stores its result."""

    def options[Model: BaseModel](self, model: type[Model]) -> Model:
        return model.model_validate(self.job.options, extra="ignore")

    def seed(self, given: int | None) -> int:
        """By default a random one, which is the same on every attempt."""
        return int(self.job.id[:8], 16) if given is None else given

    def stop(self, cancelled: bool) -> None:
        self.cancelled |= cancelled
        self.stopping.set()
        self.interrupt()

    def check(self) -> None:
        if self.stopping.is_set():
            raise Stopped

    def report(self, fraction: float, **fields: Any) -> None:
        """Cheap: another thread stores the latest report a few times a second."""
        self.progress = self.progress | {"fraction": round(min(fraction, 1), 3), **fields}

    @contextmanager
    def writing(self, **values: Any) -> Iterator[Connection]:
        with self.db.writing() as conn:
            jobs.write(conn, self.job.id, self.job.attempt, **values)
            yield conn

    @contextmanager
    def editing(self) -> Iterator[Edit]:
        """A change to the job's dataset. It is progress, so the count of crashes starts anew."""
        with editing(self.db, self.job.dataset) as edit:
            yield edit
            values = {"version": edit.seal(), "progress": self.progress, "crashes": 0}
            jobs.write(edit.conn, self.job.id, self.job.attempt, **values)

    def download(self, name: str = blobs.UPLOAD) -> Path:
        path = self.folder / name
        with path.open("wb") as file:
            for chunk in blobs.chunks(self.db, self.job.id, name):
                if not self.keeps_result:
                    self.check()
                file.write(chunk)
        return path

    def saved(self, name: str) -> bytes:
        return blobs.read(self.db, self.job.id, name)

    def last_checkpoint(self) -> bytes:
        return self.saved(self.saved(blobs.CHECKPOINT).decode())

    def checkpoint(self, data: bytes) -> None:
        """The last one stands until this one is whole."""
        first, second = blobs.CHECKPOINT_SLOTS
        slot = second if self.saved(blobs.CHECKPOINT).decode() == first else first
        self.store(slot, data)
        with self.writing(crashes=0) as conn:
            blobs.put(conn, self.job.id, blobs.CHECKPOINT, slot.encode())

    def store(self, name: str, data: bytes) -> None:
        """In a transaction a chunk, so nothing may read the blob until this returns."""
        for position in blobs.positions(data):
            with self.writing() as conn:
                blobs.put_chunk(conn, self.job.id, name, data, position)

    def store_file(self, name: str, path: Path) -> None:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            self.store(name, cast(bytes, data))

    def update(self, **values: Any) -> None:
        """Set columns of the job's row."""
        with self.writing(**values):
            pass

    def store_result(self, result: dict[str, Any]) -> None:
        self.store(blobs.RESULT, as_json(result))


def as_json(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_UTC_Z | orjson.OPT_SERIALIZE_NUMPY)


def packed_arrays(**arrays: Array) -> bytes:
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    return file.getvalue()


def unpacked_arrays(data: bytes) -> dict[str, Array]:
    with np.load(io.BytesIO(data)) as arrays:
        return dict(arrays)
