"""Prometheus metrics. Each process writes its own, and any of them serves the sum."""

import contextlib
import os
import time
from functools import cache
from pathlib import Path

from prometheus_client import REGISTRY, CollectorRegistry, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector, mark_process_dead

from heatlink.datasets.service import Service

_BUCKETS = (0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10)
_LATENCY = Histogram(
    "heatlink_request_seconds", "Time to answer", ["method", "route", "status"], buckets=_BUCKETS
)
_LAG = Gauge(
    "heatlink_replica_lag_seconds",
    "Time since the process last made sure that it had every commit",
    multiprocess_mode="livemax",
)
_MEMORY = Gauge("heatlink_memory_bytes", "Arrays in memory", ["part"], multiprocess_mode="livesum")
_LOADED = Gauge("heatlink_datasets_loaded", "Datasets in memory", multiprocess_mode="livemax")
_WAITING = Gauge("heatlink_queue_depth", "Requests waiting", ["queue"], multiprocess_mode="livesum")
JOBS = Gauge("heatlink_jobs", "Unfinished jobs", ["status"], multiprocess_mode="mostrecent")


@cache
def latency(method: str, route: str, status: int) -> Histogram:
    return _LATENCY.labels(method, route, status)


def measure(service: Service) -> None:
    states = [state for _, state in service.registry.loaded()]
    _LAG.set(time.monotonic() - service.registry.synced_at)
    _LOADED.set(len(states))
    _MEMORY.labels("graph").set(sum(s.engine.graph.nbytes + s.timeline.nbytes for s in states))
    _MEMORY.labels("cache").set(sum(state.engine.cached_bytes for state in states))
    _WAITING.labels("write").set(service.writer.backlog.writes)
    _WAITING.labels("compute").set(service.computing.waiting + service.computing_for_tokens.waiting)
    _WAITING.labels("database").set(service.blocking.waiting)


def exposition() -> bytes:
    if (folder := os.environ.get("PROMETHEUS_MULTIPROC_DIR")) is None:
        return generate_latest(REGISTRY)
    _forget_dead_processes(Path(folder))
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)


def _forget_dead_processes(folder: Path) -> None:
    for pid in {int(file.stem.rpartition("_")[2]) for file in folder.glob("gauge_live*.db")}:
        try:
            os.kill(pid, 0)
        except OSError:
            with contextlib.suppress(FileNotFoundError):  # another process may be quicker
                mark_process_dead(pid)  # type: ignore[no-untyped-call]
