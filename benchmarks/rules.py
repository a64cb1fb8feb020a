"""What filters, boosts, quotas and placements add to a list's cost, through HTTP.

The server has one core, and takes 100 attribute updates a second throughout.
"""

from urllib.parse import urlencode

import numpy as np
import polars as pl

from benchmarks import data, service
from benchmarks.report import figure

CASES = ["4k", "2m"]
RULES = {"where": ["price<80", "in_stock=true", "country!=c3"], "boost": "brand=b7:1.5"}
QUERIES = {
    "three filters, a boost and max_per": (RULES | {"max_per": "brand:2"}, 1.5),
    "a placement": ({"placement": "default"}, 1.15),
}
TURNS, SECONDS = 7, 2


def run(case):
    rng = np.random.default_rng(0)
    users, items = data.load("ml-1m") if case == "4k" else long_tail(rng)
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


def long_tail(rng, users=200_000, items=2_000_000):
    """Every item has a link, and 2 million more go mostly to the first items."""
    popular = (items * rng.random(items) ** 8).astype(np.uint32)
    return rng.integers(users, size=2 * items), np.append(
        popular, np.arange(items, dtype=np.uint32)
    )


def measured(server, user_count, items):
    """Requests a second, by turn: the plain list's, and then those of the queries."""
    connection = service.Connection(server)

    def update(step):
        changes = {"in_stock": step % 10 != 0, "price": step % 97 + 0.5}
        body = {"items": [{"id": items[step % len(items)], "attributes": changes}]}
        connection.call(f"{service.PATH}/items", body)

    queries = ["", *(urlencode(options, doseq=True) for options, _ in QUERIES.values())]
    for query in queries:
        connection.call(f"{service.PATH}/users/0/recommendations?{query}")
    with service.repeating(update, 100) as updates:
        rates = [
            [service.wrk(server, service.random_users(user_count, q), SECONDS)[0] for q in queries]
            for _ in range(TURNS)
        ]
    figure("attribute updates", f"{len(updates) / (TURNS * SECONDS * len(queries)):.0f} a second")
    return np.array(rates)
