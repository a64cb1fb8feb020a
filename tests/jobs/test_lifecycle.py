import os
import shutil
import signal

import numpy as np
import psutil
import pytest

from harness.server import Process, Server, eventually
from heatlink import ApiError

MATRIX = np.random.default_rng(0).random((120, 40)) < 0.4
FILE = {"file": ("m.csv", b"1,0,1\n0,1,1\n")}


def endless(api, **options):
    job = api.submit("factorization", MATRIX, rank=14, **({"time_limit": 900} | options))
    eventually(lambda: api.job(job.id).progress.model_extra.get("generation"), 120)
    return job


def generation(api, job):
    return api.job(job.id).progress.model_extra["generation"]


def workers(server):
    return [
        p
        for p in psutil.Process(server.process.pid).children()
        if "heatlink.jobs.worker" in p.cmdline()
    ]


def test_a_submission_answers_202_and_a_retry_with_its_key_gives_the_same_job(server):
    key = {"Idempotency-Key": os.urandom(8).hex()}
    first, again, other = (
        server.http.post("/v1/factorizations", files=FILE, data={"rank": rank}, headers=key)
        for rank in (2, 2, 1)
    )
    assert [answer.status_code for answer in (first, again, other)] == [202, 202, 409]
    assert first.json()["id"] == again.json()["id"]
    job = server.http.get(first.headers["location"], params={"wait": 100}).json()
    assert (job["status"], job["progress"]["fraction"]) == ("succeeded", 1)
    assert server.http.delete(first.headers["location"]).status_code == 204
    assert server.http.get(first.headers["location"]).status_code == 404


@pytest.mark.parametrize("data", [{"rank": 0}, {"rnak": 2}, {"rank": 2, "lossless": True}], ids=str)
def test_a_bad_option_is_refused_at_once(server, data):
    assert server.http.post("/v1/factorizations", files=FILE, data=data).status_code == 422


def test_a_bad_file_fails_the_job_with_its_row_column_and_value(api):
    with pytest.raises(ApiError, match="Row 2, column 3 holds 'maybe'"):
        api.factorize(b"1,0,1\n0,1,maybe\n1,1,1\n", rank=1)


def test_a_long_factorization_holds_up_no_short_job_and_keeps_its_best_when_cancelled(api, server):
    job = endless(api)
    waiting = api.submit("factorization", MATRIX, rank=2, time_limit=900)
    assert server.http.get(f"/v1/jobs/{job.id}/result").status_code == 409
    assert api.factorize(np.eye(3), rank=3).error == 0
    assert api.import_file(b"user,item\na,x\n").added == 1
    assert api.cancel(waiting.id).status == "cancelled"
    api.cancel(job.id)
    assert api.wait(job.id).status == "cancelled"
    result = server.http.get(f"/v1/jobs/{job.id}/result").json()
    assert (result["stopped_by"], len(result["factors"])) == ("cancelled", 14)


def test_a_small_factorization_that_proves_long_makes_way_for_quick_jobs(sqlite_url):
    with Server(sqlite_url, workers=1) as server, server.api() as api:
        job = api.submit("factorization", MATRIX, rank=14, population=200, generations=1000)
        eventually(lambda: api.job(job.id).status == "running")
        assert api.import_file(b"user,item\na,x\n", dry_run=True).rows_read == 1
        moved_at = generation(api, job)
        eventually(lambda: generation(api, job) > moved_at)
        assert api.job(job.id).progress.model_extra["seconds"] > 15


def test_the_queue_is_bounded_and_old_jobs_expire(url):
    with Server(
        url, max_queued_jobs=2, job_retention_days=1e-6, log_retention_seconds=0.2
    ) as server:
        answers = [server.http.post("/v1/factorizations", files=FILE) for _ in range(3)]
        assert [answer.status_code for answer in answers] == [202, 202, 429]
        page = server.http.get("/v1/jobs", params={"limit": 1}).json()
        rest = server.http.get("/v1/jobs", params={"cursor": page["next"]}).json()
        assert [job["id"] for job in rest["jobs"] + page["jobs"]] == [
            a.json()["id"] for a in answers[:2]
        ]
        server.http.post(answers[0].headers["location"] + "/cancel")
        eventually(lambda: server.http.get(answers[0].headers["location"]).status_code == 404)


def test_a_job_resumes_from_its_checkpoint_after_its_worker_or_server_dies(url):
    with Server(url, workers=1, worker_timeout_seconds=3) as server, server.api() as api:
        job = endless(api)
        for end in (lambda: workers(server)[0].kill(), lambda: (server.kill(), server.start())):
            spent = api.job(job.id).progress.model_extra["seconds"]
            eventually(
                lambda spent=spent: api.job(job.id).progress.model_extra["seconds"] > spent + 4.5
            )
            end()
            stuck = generation(api, job)
            eventually(lambda stuck=stuck: generation(api, job) != stuck)
            assert eventually(lambda: api.job(job.id).progress.model_extra["seconds"]) > spent + 1
        server.process.terminate()
        assert server.process.wait(60) == 0
        assert server.start().http.get(f"/v1/jobs/{job.id}").json()["status"] in (
            "queued",
            "running",
        )


def test_a_job_that_keeps_killing_its_worker_fails_with_a_reason(sqlite_url):
    with Server(sqlite_url, workers=1, worker_timeout_seconds=2) as server, server.api() as api:
        job = api.submit("factorization", MATRIX, rank=14, time_limit=900)

        def kill_whatever_runs_it():
            if api.job(job.id).status == "running":
                for worker in workers(server):
                    isolated = [
                        p for p in worker.children() if "spawn_main" in " ".join(p.cmdline())
                    ]
                    for process in isolated or [worker]:
                        process.kill()
            return api.job(job.id).status == "failed"

        eventually(kill_whatever_runs_it, 200, 0.3)
        assert "died 5 times" in api.job(job.id).error.detail
        assert api.factorize(np.eye(2), rank=2).error == 0


def test_a_frozen_workers_job_is_taken_over_and_it_cannot_write_on_waking(postgres):
    url = postgres.new_database()
    with (
        Server(url) as server,
        server.api() as api,
        Process(url, "worker", worker_timeout_seconds=2) as frozen,
    ):
        job = endless(api)
        frozen.signal(signal.SIGSTOP)
        stuck = generation(api, job)
        with Process(url, "worker", worker_timeout_seconds=2):
            eventually(lambda: generation(api, job) not in (stuck, stuck + 1), 120)
            api.cancel(job.id)
            ended, result = api.wait(job.id), api.result(job.id)
        frozen.signal(signal.SIGCONT)
        later = api.submit("factorization", np.eye(2), rank=2, time_limit=900)  # the same queue
        assert api.wait(later.id).status == "succeeded"
        assert (api.job(job.id), api.result(job.id)) == (ended, result)


def test_a_frozen_worker_is_replaced(sqlite_url):
    with Server(sqlite_url, workers=1, worker_timeout_seconds=2) as server, server.api() as api:
        assert api.factorize(np.eye(2), rank=2).error == 0
        [frozen] = workers(server)
        frozen.suspend()
        assert api.factorize(np.eye(2), rank=2).error == 0
        assert not frozen.is_running()


def test_a_job_with_no_scratch_folder_fails_with_the_reason_and_later_ones_run(sqlite_url):
    with Server(sqlite_url, workers=1) as server, server.api() as api:
        [lock] = eventually(lambda: list(server.folder.glob("scratch/*/lock")))
        shutil.rmtree(lock.parent)
        lock.parent.touch()
        with pytest.raises(ApiError, match=r"scratch folder.*Not a directory"):
            api.factorize(np.eye(2), rank=2)
        lock.parent.unlink()
        assert api.factorize(np.eye(2), rank=2).error == 0
