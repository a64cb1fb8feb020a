"""How soon a write shows on another replica, and memory over a long run."""

import json
import time

import numpy as np

from benchmarks import data, service
from benchmarks.report import duration, figure
from benchmarks.service import PATH
from harness.server import Server

CASES = ["replicas", "soak"]
SOAK_MINUTES = 20


def run(case):
    {"replicas": replicas, "soak": soak}[case]()


def replicas():
    for kind in ("sqlite", "postgres"):
        with service.database(kind) as url, Server(url) as first, Server(url) as second:
            writer, reader, delays = service.Connection(first), service.Connection(second), []
            for step in range(500):
                version = json.loads(writer.add(step % 50, step))["version"]
                began = time.perf_counter()
                while (
                    json.loads(reader.call(f"{PATH}/users/1/recommendations"))["version"] < version
                ):
                    pass
                delays.append(time.perf_counter() - began)
        p99 = np.quantile(delays, 0.99)
        figure(
            f"{kind}, a write shows on a replica",
            f"p99 {duration(p99)} (target 50 ms)",
            p99 < 0.05,
        )


def soak():
    """Each second: 200 reads, 20 adds, and 20 deletes of earlier adds."""
    users, items = data.load("ml-1m")
    rng, added, sizes = np.random.default_rng(0), [], []
    with service.filled("ml-1m") as url, Server(url) as server:
        http = service.Connection(server)

        def step(number):
            user, item = int(users[rng.integers(len(users))]), int(items[rng.integers(len(items))])
            http.call(f"{PATH}/users/{user}/recommendations?lambda={rng.random():.3f}")
            if number % 10 == 0:
                http.add(user, item)
                added.append((user, item))
                if len(added) > 100:
                    http.call("{}/users/{}/links/{}".format(PATH, *added.pop(0)), method="DELETE")

        with service.repeating(step, 200) as spans:
            for _ in range(6 * SOAK_MINUTES):
                time.sleep(10)
                sizes.append(service.memory(server.process.pid) / 1e6)
    means = [part.mean() for part in np.split(np.array(sizes), 4)]
    text = (
        f"{', '.join(f'{mean:.0f}' for mean in means)} MB by quarter, peak {max(sizes):.0f},"
        f" over {len(spans):,} reads"
    )
    figure(f"a soak of {SOAK_MINUTES} minutes", text, means[-1] < 1.03 * means[1])
