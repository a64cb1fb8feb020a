"""One top-10 query, against SciPy's two matrix-vector products.

SciPy gets float32 CSR matrices in both directions, and its degree powers ahead of time.
"""

import numpy as np

from benchmarks import data
from benchmarks.report import duration, figure, seconds_each, speedup
from heatlink.graph.adjacency import NO_KEYS, Graph
from heatlink.graph.rows import Rows
from heatlink.schemas.scoring import Scoring
from heatlink.scoring.algorithms import formula_of
from heatlink.scoring.query import Eligible, new_stamp
from heatlink.scoring.rowcache import Engine
from heatlink.scoring.top import Queries, Task, View, sharing_a_walk, top
from heatlink.settings import Settings

CASES = {"ml-1m": 10, "gowalla": 15, "20m": 20, "ordered": None}


def run(name):
    if name == "ordered":
        return _ordered()
    users, items = data.load(name)
    links = data.matrix_of(users, items)
    engine = Engine(Graph(links.shape, users, items))
    engine.settle(Settings().cache_mb << 20)
    for lambda_ in (0.5, 0.84):
        ours, theirs = heatlink_query(engine, {"lambda": lambda_}), scipy_query(links, lambda_)
        sample = np.random.default_rng(0).integers(links.shape[0], size=3000).tolist()
        for user in sample[:20]:
            np.testing.assert_allclose(ours(user), theirs(user), rtol=1e-3)
        # Taking turns evens out whatever else the machine is doing.
        few = 20 if len(users) > 5e6 else 200
        rounds = [
            (seconds_each(ours, part), seconds_each(theirs, part[:few]))
            for part in np.split(np.array(sample), 3)
        ]
        mine, peer = np.mean(rounds, axis=0)
        speedup(f"{name}, λ = {lambda_}", mine, "SciPy", peer, CASES.get(name))
    return _weighted(name, engine, sample)


def _ordered():
    """The ordered walk at two sizes of one shape, with a year of times."""
    queries, rng = {}, np.random.default_rng(0)
    for name in data.SYNTHETIC:
        users, items = data.load(name)
        seconds = rng.integers(1_700_000_000, 1_731_536_000, len(users), np.uint32)
        engine = Engine(Graph(data.shape_of(users, items), users, items, seconds))
        queries[name] = heatlink_query(engine, {"algorithm": "ordered"}), int(users.max()) + 1
    turns = [
        [
            seconds_each(query, rng.integers(size, size=2000).tolist())
            for query, size in queries.values()
        ]
        for _ in range(7)
    ]
    small, large = np.median(turns, axis=0)
    text = f"{duration(large)} against {duration(small)}: {large / small:.2f}× (target 1.5×)"
    figure("ordered, 20M links against 2M", text, large <= 1.5 * small)


def _weighted(name, engine, sample):
    """Algorithms whose sources have weights, against `bhc`, all with their defaults."""
    algorithms = ["bhc", "mass", "hybrid"]
    queries = [heatlink_query(engine, {"algorithm": each}) for each in algorithms]
    plain, *others = np.median(
        [[seconds_each(q, sample) for q in queries] for _ in range(5)], axis=0
    )
    for algorithm, seconds in zip(algorithms[1:], others, strict=True):
        text = f"{duration(seconds)}: {seconds / plain:.2f}× bhc (target 1.3×)"
        figure(f"{name}, {algorithm}", text, seconds <= 1.3 * plain)


def heatlink_query(engine, scoring):
    graph, formula = engine.graph.snapshot, formula_of(Scoring.model_validate(scoring).resolved)
    size, (spans, cells, seconds) = len(graph.items.spans), graph.users
    view = View(graph, np.zeros(size, np.int32), engine.cached(graph))
    task = Task(sharing_a_walk(formula), Eligible(np.ones(size, bool), new_stamp(), NO_KEYS), 10)

    def query(user):
        own = Rows(spans[user : user + 1], cells, seconds)
        return top(view, Queries(own, own), task).scores[0, 0]

    return query


def scipy_query(links, lambda_):
    transposed = links.T.tocsr()
    user_weight = 1 / np.maximum(links.sum(axis=1), 1)
    item_weight = np.maximum(links.sum(axis=0), 1) ** -lambda_

    def query(user):
        own = links.indices[links.indptr[user] : links.indptr[user + 1]]
        sources = np.zeros(links.shape[1], np.float32)
        sources[own] = 1
        scores = transposed @ (links @ sources * user_weight) * item_weight
        scores[own] = 0
        return np.sort(scores[np.argpartition(-scores, 10)[:10]])[::-1]

    return query
