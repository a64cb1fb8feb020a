"""One job on one worker and on two, each with one core."""

import time
from contextlib import ExitStack

from benchmarks import service
from benchmarks.report import speedup, timed
from harness.server import HEATLINK, Process, Server, eventually

SHARPENED = {"algorithm": "diffusion", "sharpness": 2}
CASES = {
    "evaluation": ("2m", lambda client: client.evaluate([SHARPENED], split="random", seed=0)),
    "export": ("2m", lambda client: client.export_recommendations("parquet", **SHARPENED)),
    "quick-export": ("20m", lambda c: c.export_recommendations("parquet", algorithm="ordered")),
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
            runs.append(timed(lambda: job(client)))
    (alone, first), (shared, second) = runs
    assert first == second
    speedup(f"{case}, {name}", shared, "one worker", alone, 1.7)
