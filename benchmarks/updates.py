"""Applying one link in memory, against rebuilding the SciPy matrices.

The links are drawn from the set itself, so active users and popular items change most. Folding a
change into the cached rows happens later, in the background, and is reported apart.
"""

import itertools

import numpy as np

from benchmarks import data
from benchmarks.report import duration, figure, seconds_each, speedup, timed
from heatlink.graph.adjacency import Graph, as_keys
from heatlink.lists.warmup import compile_kernels
from heatlink.scoring.rowcache import Engine
from heatlink.settings import Settings

CASES = {"2m": None, "20m": 1000}
COUNT, YEAR = 1000, 365 * 86_400


def run(name):
    compile_kernels()
    users, items = data.load(name)
    shape, budget = data.shape_of(users, items), Settings().cache_mb << 20
    late = np.random.default_rng(0).choice(len(users), COUNT, replace=False)
    seconds = np.random.default_rng(0).integers(YEAR, size=len(users), dtype=np.uint32)
    engine = Engine(Graph(shape, *(np.delete(column, late) for column in (users, items, seconds))))
    clock = (as_keys([second]) for second in itertools.count(YEAR))
    engine.settle(budget)
    cache, links = engine.cache, [(users[n : n + 1], items[n : n + 1]) for n in late]
    rebuild, _ = timed(lambda: data.matrix_of(users, items).T.tocsr())
    for verb, apply in (
        ("add", lambda link: engine.add(shape, *link, next(clock))),
        ("repeat", lambda link: engine.graph.retime(*link, next(clock))),
        ("delete", lambda link: engine.remove(*link)),
    ):
        speedup(
            f"{name}, {verb} one link",
            seconds_each(apply, links),
            "a rebuild",
            rebuild,
            CASES.get(name),
        )
        folding, _ = timed(lambda: engine.settle(budget))
        figure(f"{name}, background upkeep for each {verb}", duration(folding / COUNT))
    assert engine.cache is cache
