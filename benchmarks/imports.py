"""An import job, from its start, against pandas' read_csv and to_sql into the same table.

pandas takes the file's integer ids as keys, so it has no ids to look up, and its rows are sorted.
For 20M links on Postgres, its time is ten times that for the first tenth.
"""

import sqlite3
from contextlib import closing

import pandas as pd

from benchmarks import data, service
from benchmarks.report import duration, figure, speedup, timed
from harness.server import Server
from heatlink.store.database import Database

CASES = ["ml-1m/sqlite", "ml-1m/postgres", "20m/sqlite", "20m/postgres"]


def run(case):
    name, kind = case.split("/")
    file = data.csv_file(name)
    with service.database(kind) as url, Server(url, workers=1) as server:
        client, connection = service.client_of(server), service.Connection(server)
        client.factorize([[1]], rank=1)  # the worker has started
        with service.repeating(lambda step: connection.add("live", step), 10) as writes:
            job = client.wait(client.submit("import", file).id)
        assert client.info().links == len(data.load(name)[0]) + len(writes)
        peak = max(
            service.memory(pid, "VmHWM") for pid in (server.process.pid, service.worker_of(server))
        )
    with service.database(kind) as url:
        parts = 10 if case == "20m/postgres" else 1
        theirs = parts * timed(lambda: with_pandas(file, url, len(data.load(name)[0]) // parts))[0]
    ours = (job.finished_at - job.started_at).total_seconds()
    speedup(case, ours, "pandas", theirs, 1 if kind == "sqlite" else 2)
    text = (
        f"{peak / 1e9:.2f} GB in the largest process; the slowest live write took"
        f" {duration(max(writes))}"
    )
    figure(case, text, peak < 2e9 and max(writes) < 0.5)


def with_pandas(file, url, count):
    with closing(Database(url)) as db:
        db.migrate()
        frame = pd.read_csv(file, nrows=count).sort_values(["user", "item"])
        at = frame.timestamp * 1_000_000
        rows = pd.DataFrame(
            {
                "dataset": 1,
                "user_key": frame.user,
                "item_key": frame.item,
                "first_at": at,
                "last_at": at,
            }
        )
        # On SQLite, pandas is fastest with the bare driver.
        target = sqlite3.connect(db.dialect.path) if url.startswith("sqlite") else db.dialect.engine
        rows.to_sql("links", target, if_exists="append", index=False, chunksize=200_000)
