"""One job on one worker and on two, each with one core."""

import time
from contextlib import ExitStack
from functools import partial

from benchmarks import service
from benchmarks.report import speedup, timed
from harness.server import HEATLINK, Process, Server, eventually

SHARPENED = {"algorithm": "diffusion", "sharpness": 2}


def exported(client, **options):
    """The job alone. Its download is the API's work, and no worker can share that."""
    id_ = client.wait(client.submit("recommendation_export", **options).id).id
    return lambda: client.result(id_, "parquet")


def evaluated(client):
    result = client.evaluate([SHARPENED], split="random", seed=0)
    return lambda: result


CASES = {
    "evaluation": ("2m", evaluated),
    "export": ("2m", partial(exported, **SHARPENED)),
    "quick-export": ("20m", partial(exported, algorithm="ordered")),
}


def run(case):
    name, job = CASES[case]
    with service.filled(name) as url, Server(url, cache_mb=0) as server, ExitStack() as stack:
        client, runs = service.client_of(server), []
        for core in "01":
            command = ["taskset", "-c", core, *HEATLINK]
            worker = stack.enter_context(Process(url, "worker", command=command))
            eventually(lambda worker=worker: "Worker ready" in worker.log)
            time.sleep(3)  # for its kernels to load
            spent, fetch = timed(lambda: job(client))
            runs.append((spent, *timed(fetch)))
    (alone, first_download, first), (shared, second_download, second) = runs
    assert first == second
    speedup(f"{case}, {name}", shared, "one worker", alone, 1.7)
    if job is not evaluated:
        totals = shared + second_download, "one worker", alone + first_download
        speedup(f"{case}, {name}, with its download", *totals, 1.7)
