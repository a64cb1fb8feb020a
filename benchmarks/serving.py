"""Random users' top 10 through HTTP, against `implicit` ALS behind FastAPI.

Each server has one core and wrk the other, with 32 connections. Heatlink also takes 100 link writes
a second. The two take turns, and each figure is the median of its turns.
"""

import re

import numpy as np
import psutil

from benchmarks import data, service
from benchmarks.report import duration, figure, speedup, timed
from harness.server import Server, eventually

CASES = ["ml-1m", "gowalla", "20m"]
TARGET = 2
# The default comes first, since a request for plain BHC makes a dataset keep cached rows.
ROUNDS = [""], ["lambda=0.5", "lambda=0.84"]
TURNS, SECONDS = 5, 4


def run(name):
    users, items = data.load(name)
    is_large = len(users) > 5e6
    with service.Peer("als", name) as peer, service.filled(name) as url:
        training = float(re.search(r"trained in (\S+)", peer.log)[1])
        with Server(url, workers=1) as tuner:
            print("tuned to", service.tune(tuner))
        server = service.pinned_server(url)
        start_up, _ = timed(server.start)
        try:
            for scorings in ROUNDS:
                _warm_up(server, scorings[0])
                turns = [_turn(peer, server, scorings, users, items) for _ in range(TURNS)]
                _report(name, scorings, np.array(turns))
            peak = service.memory(server.process.pid, "VmHWM")
        finally:
            server.kill()
        if is_large:
            speedup(f"{name}, restart to ready", start_up, "training", training, 4)
            figure(f"{name}, the API's peak memory", f"{peak / 1e9:.2f} GB (target 2)", peak < 2e9)
            _bytes_per_link(name, url, len(users))


def _warm_up(server, scoring):
    """Until the server has come to rest, with any cached rows built."""
    service.Connection(server).call(f"{service.PATH}/users/0/recommendations?{scoring}")
    eventually(lambda: psutil.Process(server.process.pid).cpu_percent(1) < 20, 600)


def _turn(peer, server, scorings, users, items):
    """Rows of (rate, p99, slowest, writes a second): the peer's, then one for each scoring."""
    count = data.shape_of(users, items)[0]
    rows = [(*service.wrk(peer, service.random_users(count), SECONDS), 0)]
    for scoring in scorings:
        with service.live_writes(server, users, items) as writes:
            load = service.wrk(server, service.random_users(count, scoring), SECONDS)
        rows.append((*load, sum(map(len, writes)) / SECONDS))
    return rows


def _report(name, scorings, turns):
    medians, slowest = np.median(turns, axis=0), turns[:, :, 2].max(axis=0)
    peer_rate, peer_p99, _, _ = medians[0]
    for row, scoring in enumerate(scorings, 1):
        rate, p99, _, writes = medians[row]
        label, ratio = f"{name}, {scoring or 'the tuned default'}", rate / peer_rate
        text = f"{rate:,.0f}/s against {peer_rate:,.0f}/s: {ratio:.2f}× (target {TARGET}×)"
        figure(label, f"{text}, with {writes:.0f} writes/s", ratio >= TARGET)
        text = f"{duration(p99)} against {duration(peer_p99)}"
        text += f"; slowest {duration(slowest[row])} against {duration(slowest[0])}"
        figure(f"{label}, p99", text, bool(p99 <= peer_p99))


def _bytes_per_link(name, url, links):
    with (
        service.database("sqlite") as empty,
        service.pinned_server(empty, cache_mb=0) as server,
    ):
        interpreter = service.memory(server.process.pid)
    with service.pinned_server(url, cache_mb=0) as server:
        each = (service.memory(server.process.pid) - interpreter) / links
    text = f"{each:.1f} bytes a link (target 32), beside {interpreter / 1e6:.0f} MB when empty"
    figure(f"{name}, memory with no cache", text, each <= 32)
