"""The first start, how soon a write shows on another replica, and memory over a long run."""

import json
import tempfile
import time
from contextlib import ExitStack, suppress

import httpx
import numpy as np

from benchmarks import data, service
from benchmarks.report import duration, figure, timed
from benchmarks.service import PATH
from harness.server import Process, Server, eventually

CASES = ["first-start", "replicas", "soak"]
SOAK_MINUTES = 20


def run(case):
    {"first-start": first_start, "replicas": replicas, "soak": soak}[case]()


def first_start():
    """With nothing compiled, and a worker that compiles too."""

    def has_a_list():
        with suppress(httpx.TransportError):
            return server.http.get("/v1/datasets/demo/users/user-1/recommendations").is_success
        return False

    with (
        service.database("sqlite") as url,
        tempfile.TemporaryDirectory() as cache,
        ExitStack() as stack,
    ):
        server = Server(url, "--demo", workers=1)
        server.env["NUMBA_CACHE_DIR"] = cache
        stack.callback(Process.start(server).kill)
        listed, _ = timed(lambda: eventually(has_a_list, 300, 0.1))
        ready = listed + timed(lambda: eventually(server.is_ready, 300, 0.1))[0]
    text = f"a list after {duration(listed)} (target 17 s), and ready after {duration(ready)}"
    figure("first start", text, listed < 17)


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
    """Each second: 200 reads, 20 adds, 20 deletes of earlier adds and 20 changes of price. Half of
    the reads are filtered and counted, and the adds have kinds, weights and a `via`."""
    users, items = data.load("ml-1m")
    rng, added, sizes = np.random.default_rng(0), [], []
    with service.filled("ml-1m") as url, Server(url) as server:
        http, client = service.Connection(server), service.client_of(server)
        client.configure(kinds={"view": {"weight": 0.2, "relist": True}})
        client.update_items(
            [{"id": item, "attributes": {"price": 1}} for item in set(items.tolist())]
        )
        client.save_placement("home", {"algorithm": "ordered", "where": ["price<8"]})

        def step(number):
            user, item = int(users[rng.integers(len(users))]), int(items[rng.integers(len(items))])
            query = f"lambda={rng.random():.3f}" if number % 2 else "placement=home"
            listed = json.loads(http.call(f"{PATH}/users/{user}/recommendations?{query}"))
            if number % 10 == 0:
                link = {"user": user, "item": item, "kind": rng.choice(["view", "block"])}
                link |= {"weight": int(rng.integers(1, 6)), "via": listed["list_id"]}
                http.call(f"{PATH}/links", {"links": [link]})
                price = {"price": int(rng.integers(10))}
                http.call(f"{PATH}/items", {"items": [{"id": item, "attributes": price}]})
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
