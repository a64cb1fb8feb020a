"""200 million links with times, of 5 million users: import, tune, restart, serve and export.

It needs 24 GB of memory, 25 GB of disk and about an hour. The smaller case has a tenth of the
users, on the same catalogue.
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import service
from benchmarks.report import duration, figure, timed
from harness.server import Server
from harness.synthetic import generate, times_of

USERS, ITEMS, LINKS = 500_000, 100_000, 20_000_000  # of one file
CASES = {"20m": 1, "200m": 10}


def run(case):
    files = CASES[case]
    with service.database("sqlite") as url, tempfile.TemporaryDirectory() as folder:
        with Server(url, workers=1) as server:
            client, file = service.client_of(server), Path(folder, "links.parquet")
            users, items = generate(USERS, ITEMS, LINKS)
            spent = 0
            for number in range(files):
                times = times_of(users, items, number)
                columns = {"user": users + number * USERS, "item": items, "timestamp": times}
                pl.DataFrame(columns).write_parquet(file)
                spent += timed(lambda: client.import_file(file))[0]
            figure(f"{case}, import", f"{duration(spent)}; {_peaks(server)}")
            spent, defaults = timed(lambda: service.tune(server))
            figure(f"{case}, tune", f"{duration(spent)}, to {defaults}; {_peaks(server)}")
        size = Path(url.removeprefix("sqlite:///")).stat().st_size
        figure(f"{case}, the database", f"{size / 1e9:.1f} GB")
        _serve(case, url, files * USERS, users, items)
        with Server(url, workers=1) as server:
            client = service.client_of(server)
            spent, job = timed(lambda: client.wait(client.submit("recommendation_export").id))
            figure(f"{case}, export every list", f"{duration(spent)}; {_peaks(server)}")
            spent, data = timed(lambda: client.result(job.id, format="parquet"))
            figure(f"{case}, download", f"{duration(spent)} for {len(data) / 1e6:.0f} MB")


def _serve(case, url, count, users, items):
    server = service.pinned_server(url)
    try:
        spent, _ = timed(server.start)
        held = service.memory(server.process.pid)
        figure(f"{case}, restart on one core", f"{duration(spent)}; it holds {held / 1e9:.1f} GB")
        with service.live_writes(server, users, items):
            turns = [service.wrk(server, service.random_users(count), 4) for _ in range(5)]
    finally:
        server.kill()
    rate, p99, _ = np.median(turns, axis=0)
    text = f"{rate:,.0f}/s, or {duration(1 / rate)} each; p99 {duration(p99)}"
    figure(f"{case}, default lists under writes", text)


def _peaks(server):
    pids = server.process.pid, service.worker_of(server)
    api, worker = (service.memory(pid, "VmHWM") / 1e9 for pid in pids)
    return f"peaks of {api:.1f} GB in the API and {worker:.1f} GB in the worker"
