"""What filters, boosts, quotas and placements add to a list's cost, through HTTP.

The server has one core and eight connections, and takes 100 attribute updates a second throughout.
"""

import time
from contextlib import ExitStack
from urllib.parse import urlencode

import numpy as np
import polars as pl

from benchmarks import data, service, shapes
from benchmarks.report import figure, timed

CASES = ["4k", "2m"]
RULES = {"where": ["price<80", "in_stock=true", "country!=c3"], "boost": "brand=b7:1.5"}
QUERIES = {
    "three filters, a boost and max_per": (RULES | {"max_per": "brand:2"}, 1.5),
    "a placement": ({"placement": "default"}, 1.15),
}
TURNS, SECONDS, UPDATERS = 11, 1, 10


def run(case):
    rng = np.random.default_rng(0)
    users, items = data.load("ml-1m") if case == "4k" else shapes.long_tail(10)
    user_count, size = data.shape_of(users, items)
    catalogue = {"id": np.arange(size), "price": rng.uniform(1, 100, size).round(2)}
    catalogue |= {"in_stock": rng.random(size) < 0.9}
    for name, values in (("brand", 200), ("country", 10)):
        catalogue[name] = name[0] + pl.Series(rng.zipf(1.2, size) % values).cast(str)
    with service.database("sqlite") as url:
        with service.Server(url, workers=1) as server:
            client = service.client_of(server)
            client.import_file(pl.DataFrame({"user": users, "item": items}))
            columns = list(catalogue)[1:]
            client.import_file(pl.DataFrame(catalogue), table="items", attribute_columns=columns)
        with service.pinned_server(url) as server:
            rates = measured(server, user_count, rng.choice(items, 10_000).tolist())
    for column, (label, (_, goal)) in enumerate(QUERIES.items(), 1):
        ratio, (plain, rate) = (
            np.median(rates[:, 0] / rates[:, column]),
            np.median(rates, 0)[[0, column]],
        )
        text = f"{rate:,.0f}/s against {plain:,.0f}/s: {ratio:.2f}× the cost (target {goal}×)"
        figure(f"{size:,} items, {label}", text, ratio <= goal)


def measured(server, user_count, items):
    """Requests a second, by turn: the plain list's, and then those of the queries."""

    def updater(own):
        connection = service.Connection(server)

        def update(step):
            changes = {"in_stock": step % 10 != 0, "price": step % 97 + 0.5}
            body = {"items": [{"id": own[step % len(own)], "attributes": changes}]}
            connection.call(f"{service.PATH}/items", body)

        return service.repeating(update, 100 / UPDATERS)

    queries = ["", *(urlencode(options, doseq=True) for options, _ in QUERIES.values())]
    for query in queries:
        service.Connection(server).call(f"{service.PATH}/users/0/recommendations?{query}")
    requests, updates = [service.random_users(user_count, query) for query in queries], []
    with ExitStack() as stack:
        for start in range(UPDATERS):
            updates.append(stack.enter_context(updater(items[start::UPDATERS])))
            time.sleep(0.01)
        seconds, rates = timed(
            lambda: [
                [service.wrk(server, r, SECONDS, 8)[0] for r in requests] for _ in range(TURNS)
            ]
        )
    figure("attribute updates", f"{sum(map(len, updates)) / seconds:.0f} a second")
    return np.array(rates)
