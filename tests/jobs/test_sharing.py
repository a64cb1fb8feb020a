"""A large job on several workers gives what one worker would, whichever of them dies."""

import io
from contextlib import ExitStack, closing

import polars as pl
from sqlalchemy import func, select

from harness.server import Process, Server, eventually
from harness.synthetic import generate
from heatlink.jobs.team import MIN_LINKS
from heatlink.store import blobs, jobs, tables
from heatlink.store.database import Database

SLOW = {"algorithm": "diffusion", "sharpness": 2}
EVALUATIONS = [
    {"split": "replay", "predictions": 300, "seed": 1, "candidates": [SLOW]},
    {"split": "random", "runs": 2, "users": 500, "seed": 1},
]


def links_file():
    users, items = generate(8000, 2000, MIN_LINKS + 50_000)
    times = 1_700_000_000 + (users.astype(int) * 7919 + items.astype(int) * 104_729) % 30_000_000
    pl.DataFrame({"user": users, "item": items, "timestamp": times}).write_csv(file := io.BytesIO())
    return file.getvalue()


def shared_blobs(db):
    with db.snapshot() as conn:
        return conn.scalar(select(func.count()).where(tables.blobs.c.name.startswith(blobs.SHARED)))


def test_workers_share_exports_and_evaluations_and_outlive_each_other(url):
    with ExitStack() as stack:
        server, db = stack.enter_context(Server(url)), stack.enter_context(closing(Database(url)))
        api, workers = stack.enter_context(server.api("shop")), {}

        def keep_two():
            while len(workers) < 2:
                worker = stack.enter_context(Process(url, "worker", worker_timeout_seconds=2))
                eventually(lambda worker=worker: "Worker ready" in worker.log)
                workers[worker.log.split('"worker":"')[1][:16]] = worker
                yield worker

        next(keep_two())
        api.import_file(links_file())
        lists = api.export_recommendations(**SLOW)
        measured = [api.evaluate(**options) for options in EVALUATIONS]
        assert not shared_blobs(db)

        list(keep_two())
        assert [api.evaluate(**options) for options in EVALUATIONS] == measured
        for is_owner in (False, True):
            list(keep_two())
            eventually(lambda: not shared_blobs(db))
            path = "/v1/datasets/shop/recommendation-exports"
            id_ = server.http.post(path, json=SLOW).raise_for_status().json()["id"]
            eventually(lambda id_=id_: any(id_ in each.log for each in workers.values()))
            with db.snapshot() as conn:
                job = jobs.get(conn, id_)
            assert job.status == "running"
            [victim] = [name for name in workers if (name == job.worker) == is_owner]
            workers.pop(victim).kill()
            if is_owner:  # a later write is not in the export, even so
                api.add_links([("1", "new")])
            assert api.wait(id_).status == "succeeded"
            assert server.http.get(f"/v1/jobs/{id_}/result").content == lists
        eventually(lambda: not shared_blobs(db))
