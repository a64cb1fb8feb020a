"""Servers under test, and the load put on them."""

import http.client
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import psutil

from benchmarks import data
from harness.postgres import Postgres
from harness.server import HEATLINK, Server, eventually
from heatlink import Client

ON_ONE_CORE = ["taskset", "-c", "0"]
PATH = "/v1/datasets/default"


@contextmanager
def database(kind):
    """The URL of an empty database."""
    if kind == "postgres":
        with Postgres() as cluster:
            yield cluster.new_database()
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield f"sqlite:///{folder}/heatlink.db"


@contextmanager
def filled(name):
    """The URL of a scratch copy of an SQLite database that holds the link set."""
    original = data.WORK / f"{name}.db"
    if not original.exists():
        file = data.csv_file(name)
        with database("sqlite") as url:
            with Server(url, workers=1, cache_mb=0, log_retention_seconds=1) as server:
                client_of(server).import_file(file)
                time.sleep(3)  # for the log and the upload to be trimmed
            keep(url, original)
    with database("sqlite") as url:
        shutil.copy(original, url.removeprefix("sqlite:///"))
        yield url


def tune(server):
    """Let the dataset choose its defaults, as it does with no options. Returns them."""
    client = Client(server.url, timeout=600)
    client.configure(auto_tune=True)
    eventually(lambda: client.info().tuning, 900, 0.5)
    client.configure(auto_tune=False)
    return client.info().defaults.model_dump(exclude_none=True)


def keep(url, path):
    sqlite3.connect(url.removeprefix("sqlite:///")).execute("VACUUM INTO ?", [str(path)])


def client_of(server):
    client = Client(server.url, timeout=600)
    client.configure(auto_tune=False)
    return client


def pinned_server(url, **settings):
    return Server(url, command=[*ON_ONE_CORE, *HEATLINK], **settings)


class Peer(Server):
    """An app from `benchmarks.peers`, with Heatlink's own uvicorn options."""

    def __init__(self, app, *arguments, prefix=ON_ONE_CORE):
        super().__init__("")
        port = self.url.rpartition(":")[2]
        self.command = [
            *prefix,
            sys.executable,
            "-m",
            "benchmarks.peers",
            app,
            port,
            *map(str, arguments),
        ]
        self.env |= {"PYTHONPATH": str(Path(__file__).parents[1]), "OPENBLAS_NUM_THREADS": "1"}


def wrk(server, request, seconds, connections=32):
    """Requests a second and their p99 in seconds. `request` is a Lua expression."""
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(
            f"math.randomseed({time.time_ns() % 10**9})\nfunction request() return {request} end\n"
        )
        script.write(
            'function done(_, l) print("p99 " .. l:percentile(99) .. " max " .. l.max) end\n'
        )
        script.flush()
        command = [
            "taskset",
            "-c",
            "1",
            "wrk",
            "-t1",
            f"-c{connections}",
            f"-d{seconds}s",
            "--timeout",
            "20s",
        ]
        out = subprocess.check_output([*command, "-s", script.name, server.url], text=True)
    assert "Non-2xx" not in out and "Socket errors" not in out, out
    rate, p99, worst = (
        float(re.search(rf"{label}\s+([\d.]+)", out)[1])
        for label in ("Requests/sec:", "p99", " max")
    )
    return rate, p99 / 1e6, worst / 1e6


def random_users(count, query=""):
    return (
        f'wrk.format("GET", "{PATH}/users/" .. math.random(0, {count - 1}) ..'
        f' "/recommendations?{query}")'
    )


class Connection:
    """A bare HTTP client, which adds little to what it times."""

    def __init__(self, server):
        self._http = http.client.HTTPConnection(server.url.removeprefix("http://"))

    def call(self, path, body=None, method=None):
        self._http.request(
            method or ("POST" if body else "GET"), path, body and json.dumps(body).encode()
        )
        response = self._http.getresponse()
        answer = response.read()
        assert response.status < 300, answer
        return answer

    def add(self, user, item, path=PATH):
        return self.call(f"{path}/links", {"links": [{"user": user, "item": item}]})


@contextmanager
def repeating(work, rate):
    """Calls `work(step)` at a steady rate in a thread. Yields the list of how long each took."""
    done, spans, failures = threading.Event(), [], []

    def repeat():
        os.sched_setaffinity(0, {1})
        start = time.perf_counter()
        try:
            while not done.wait(max(start + len(spans) / rate - time.perf_counter(), 0)):
                began = time.perf_counter()
                work(len(spans))
                spans.append(time.perf_counter() - began)
        except Exception as error:
            failures.append(error)

    (thread := threading.Thread(target=repeat)).start()
    try:
        yield spans
    finally:
        done.set()
        thread.join()
    assert not failures, failures


@contextmanager
def live_writes(server, users, items):
    """100 new links a second, whose users and items are each drawn by degree, as in real traffic.

    They go over four connections, so that a slow answer does not lower the rate.
    """
    rng = np.random.default_rng()

    def writer():
        connection = Connection(server)
        who, what = (side[rng.integers(len(side), size=5000)].tolist() for side in (users, items))
        return repeating(lambda step: connection.add(who[step % 5000], what[step % 5000]), 25)

    with ExitStack() as stack:
        spans = []
        for _ in range(4):
            spans.append(stack.enter_context(writer()))
            time.sleep(0.01)
        yield spans


def memory(pid, field="VmRSS"):
    """Bytes resident now, or with "VmHWM" at their peak."""
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def worker_of(server):
    return next(
        p.pid
        for p in psutil.Process(server.process.pid).children()
        if "heatlink.jobs.worker" in p.cmdline()
    )


def metric(server, name):
    return float(re.search(rf"{re.escape(name)} (\S+)", server.http.get("/metrics").text)[1])
