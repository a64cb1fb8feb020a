"""Random users' top 10 through HTTP, against `implicit` ALS behind FastAPI.

Each server has one core and wrk the other, with 32 connections. Heatlink also takes 100 link writes
a second.
"""

import re

from benchmarks import data, service
from benchmarks.report import duration, figure, speedup, timed

CASES = {"ml-1m": 2, "gowalla": 2, "20m": 1}
SECONDS = 6


def run(name):
    users, items = data.load(name)
    count, is_large = data.shape_of(users, items)[0], len(users) > 5e6
    with service.Peer("als", name) as peer:
        service.wrk(peer, service.random_users(count), 1)
        peer_rate, peer_p99, _ = service.wrk(peer, service.random_users(count), SECONDS)
        training = float(re.search(r"trained in (\S+)", peer.log)[1])
    with service.filled(name) as url:
        server = service.pinned_server(url)
        start_up, _ = timed(server.start)
        try:
            for lambda_ in (0.5, 0.84):
                request = service.random_users(count, f"lambda={lambda_}")
                with service.live_writes(server, users, items) as writes:
                    rate, p99, worst = service.wrk(server, request, SECONDS)
                label, ratio = f"{name}, λ = {lambda_}", rate / peer_rate
                text = (
                    f"{rate:,.0f}/s against {peer_rate:,.0f}/s: {ratio:.2f}× (target"
                    f" {CASES[name]}×)"
                )
                figure(
                    label,
                    f"{text}, with {sum(map(len, writes)) / SECONDS:.0f} writes/s",
                    ratio >= CASES[name],
                )
                text = f"{duration(p99)} against {duration(peer_p99)}; slowest {duration(worst)}"
                figure(f"{label}, p99", text, None if is_large else p99 <= peer_p99)
            peak = service.memory(server.process.pid, "VmHWM")
        finally:
            server.kill()
        if is_large:
            speedup(f"{name}, restart to ready", start_up, "training", training, 4)
            figure(f"{name}, the API's peak memory", f"{peak / 1e9:.2f} GB (target 2)", peak < 2e9)
            _bytes_per_link(name, url, len(users))


def _bytes_per_link(name, url, links):
    with (
        service.database("sqlite") as empty,
        service.pinned_server(empty, cache_mb=0) as server,
    ):
        interpreter = service.memory(server.process.pid)
    with service.pinned_server(url, cache_mb=0) as server:
        each = (service.memory(server.process.pid) - interpreter) / links
    text = f"{each:.1f} bytes a link (target 24), beside {interpreter / 1e6:.0f} MB when empty"
    figure(f"{name}, memory with no cache", text, each <= 24)
