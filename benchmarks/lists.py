"""Filtered and explained queries against plain ones, and every user's list against SciPy."""

import numpy as np

from benchmarks import data, service
from benchmarks.report import figure, speedup, timed
from harness.server import Server

CASES = ["ml-1m", "gowalla"]
VARIANTS = [
    "category=tenth",
    "category=thousandth",
    "exclude=1&exclude=2&min_degree=5",
    "explain=true",
]


def run(name):
    users, items = data.load(name)
    user_count, item_count = data.shape_of(users, items)
    with service.filled(name) as url, Server(url, workers=1) as server:
        client = service.client_of(server)
        tags = {n: ["tenth", "thousandth"][: 1 + (n % 1000 == 0)] for n in range(0, item_count, 10)}
        client.update_items({"id": id_, "categories": names} for id_, names in tags.items())
        client.factorize([[1]], rank=1)  # the worker has started
        # The best of two turns each, so that one disturbed second flatters nothing.
        rates = dict.fromkeys(["", *VARIANTS], 0.0)
        for query in [*rates, *rates]:
            rate = service.wrk(server, service.random_users(user_count, query), 1)[0]
            rates[query] = max(rates[query], rate)
        for query in VARIANTS:
            cost = rates[""] / rates[query]
            figure(f"{name}, {query}", f"{cost:.2f}× a plain query (target 1.5×)", cost <= 1.5)
        ours, _ = timed(client.export_recommendations)
    theirs, _ = timed(lambda: blocked_lists(data.matrix_of(users, items), 0.5))
    speedup(f"{name}, every user's list as CSV", ours, "SciPy's blocks", theirs, 2)


def blocked_scores(links, lambda_, size=500):
    """Dense blocks of scores, with each user's own items at -inf."""
    weighted = (links * (1 / np.maximum(links.sum(axis=1), 1))[:, None]).tocsr()
    transposed, by_item = links.T.tocsr(), np.maximum(links.sum(axis=0), 1) ** -lambda_
    is_dense, back = links.nnz > 0.01 * np.prod(links.shape), weighted.T.tocsr()
    for start in range(0, links.shape[0], size):
        block = links[start : start + size]
        # Each form of the product is the faster one on its kind of data.
        heat = (
            (back @ (links @ block.T.toarray())).T
            if is_dense
            else (block @ transposed @ weighted).toarray()
        )
        scores = np.multiply(heat, by_item, order="C")
        scores[block.nonzero()] = -np.inf
        yield start, scores


def blocked_lists(links, lambda_):
    return [
        np.argpartition(-scores, 10)[:, :10].copy() for _, scores in blocked_scores(links, lambda_)
    ]
