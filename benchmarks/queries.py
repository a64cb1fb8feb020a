"""One top-10 query, against SciPy's two matrix-vector products.

SciPy gets float32 CSR matrices in both directions, and its degree powers ahead of time.
"""

import numpy as np

from benchmarks import data
from benchmarks.report import seconds_each, speedup
from heatlink.diffusion import chain
from heatlink.diffusion.engine import Engine
from heatlink.diffusion.family import Formula
from heatlink.diffusion.layout import Candidates, new_stamp
from heatlink.graph.adjacency import Graph
from heatlink.settings import Settings

CASES = {"ml-1m": 10, "gowalla": 15, "20m": 20}


def run(name):
    users, items = data.load(name)
    links = data.matrix_of(users, items)
    engine = Engine(Graph(links.shape, users, items))
    engine.settle(Settings().cache_mb << 20)
    for lambda_ in (0.5, 0.84):
        ours, theirs = heatlink_query(engine, lambda_), scipy_query(links, lambda_)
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


def heatlink_query(engine, lambda_):
    graph, formula, stamp = engine.graph.snapshot, Formula(a=lambda_), new_stamp()
    size = len(graph.items.spans)
    view = chain.View(graph, np.zeros(size, np.int32), engine.cached(graph))
    listable = np.ones(size, bool)

    def query(user):
        own = graph.users.of(user)
        return chain.rank(view, own, formula, Candidates(listable, stamp, own, 0), 10, False).scores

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
