import threading

import pytest

from heatlink.jobs import runner
from heatlink.jobs.attempt import Attempt
from heatlink.settings import Settings
from heatlink.store import blobs, jobs


@pytest.fixture
def attempt(db, tmp_path, monkeypatch):
    monkeypatch.setattr(blobs, "CHUNK", 16)
    with db.writing() as conn:
        jobs.accept(conn, id_ := jobs.create(conn, "factorization", "search", None, {}))
    return Attempt(db, Settings(), jobs.claim(db, id_, 0, "worker"), tmp_path)


def test_a_checkpoint_replaces_one_of_any_length(attempt):
    assert attempt.last_checkpoint() == b""
    for size in (100, 64, 5, 32, 200):
        attempt.checkpoint(data := bytes(range(size, 0, -1)))
        assert attempt.last_checkpoint() == data


def test_a_checkpoint_cut_short_leaves_the_last_one(attempt, monkeypatch):
    attempt.checkpoint(b"a" * 100)
    attempt.checkpoint(b"b" * 100)
    put_chunk = blobs.put_chunk

    def fail_midway(conn, job, name, data, position):
        if position == 3:
            raise OSError
        put_chunk(conn, job, name, data, position)

    monkeypatch.setattr(blobs, "put_chunk", fail_midway)
    with pytest.raises(OSError):
        attempt.checkpoint(b"c" * 100)
    assert attempt.last_checkpoint() == b"b" * 100


def test_a_job_ends_with_a_reason_even_if_a_library_panics(attempt, monkeypatch):
    def panic(attempt):
        raise BaseException

    monkeypatch.setitem(runner.KINDS, "factorization", panic)
    runner.run(attempt, threading.Event())
    with attempt.db.snapshot() as conn:
        job = jobs.get(conn, attempt.job.id)
    assert (job.status, job.error["status"]) == ("failed", 500)
