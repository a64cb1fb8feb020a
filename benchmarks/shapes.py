"""Every kind of call, on a tiny dataset and on awkward shapes. Times are through HTTP."""

import time

import numpy as np
import polars as pl

from benchmarks import service
from benchmarks.report import duration, figure, seconds_each, timed
from benchmarks.service import PATH
from benchmarks.synthetic import generate
from tests.support.server import Server

DIFFUSION = "algorithm=diffusion&lambda=0.4&user_exponent=0.7&source_exponent=0.4&sharpness=2"


def long_tail(scale):
    rng, size = np.random.default_rng(0), 200_000 * scale
    items = np.concatenate((np.arange(size), (size * rng.random(size // 2) ** 6).astype(int)))
    return rng.integers(size // 10, size=len(items)), items


def three_links_each(scale, everybodys=False):
    users = np.repeat(np.arange(100_000 * scale), 3)
    items = (5000 * scale * np.random.default_rng(0).random(len(users)) ** 2).astype(int)
    return users, np.where(everybodys & (np.arange(len(users)) % 3 == 0), 0, items)


def giant_user():
    users, items = generate(20_000, 60_000, 1_000_000)
    return np.append(np.zeros(50_000, int), users), np.append(np.arange(50_000), items)


CASES = {
    "tiny": lambda: generate(50, 40, 400),
    "200k-items": lambda: long_tail(1),
    "2m-items": lambda: long_tail(10),
    "1m-users": lambda: three_links_each(10),
    "everybodys-item": lambda: three_links_each(10, everybodys=True),
    "giant-user": giant_user,
}


def run(case):
    users, items = CASES[case]()
    some = np.random.default_rng(1).choice(users, 40).tolist()
    with service.database("sqlite") as url, Server(url, workers=1) as server:
        client, http, spent = service.client_of(server), service.Connection(server), {}
        client.factorize([[1]], rank=1)  # the worker has started
        spent["import"], _ = timed(
            lambda: client.import_file(pl.DataFrame({"user": users, "item": items}))
        )
        client.update_items(
            {"id": id_, "categories": ["rare"]} for id_ in range(0, int(items.max()), 1000)
        )
        time.sleep(2)  # for the cached rows

        def listing(query):
            return lambda user: http.call(
                f"{PATH}/users/{user}/recommendations?{query.format(user % 997 / 1000)}"
            )

        calls = {
            "list": listing(""),
            "limit=1000": listing("limit=1000"),
            "new λ each": listing("lambda={}"),
            "rare filter": listing("category=rare"),
            "explain": listing("explain=true"),
            "diffusion": listing(DIFFUSION),
            "user 0": lambda _: listing("")(0),
            "stranger": lambda user: listing("")(-user - 1),
            "similar": lambda _: http.call(f"{PATH}/items/0/similar"),
            "links": lambda user: http.call(f"{PATH}/users/{user}/links"),
            "add": lambda user: http.add(user, 7),
            "add, then stranger": lambda user: (http.add(user, 8), listing("")(-1)),
            "delete": lambda user: http.call(f"{PATH}/users/{user}/links/7", method="DELETE"),
        }
        spent |= {label: seconds_each(call, some) for label, call in calls.items()}
        light = service.Connection(server)
        with service.repeating(
            lambda _: light.call(f"{PATH}/users/{some[0]}/recommendations"), 200
        ) as spans:
            spent["batch of 1000"], _ = timed(lambda: client.recommend_many(users[-1000:]))
            spent["search"], _ = timed(lambda: client.items("no such item"))
            spent["export"], _ = timed(client.export)
        spent["p99 of a list beside those three"] = np.quantile(spans, 0.99)
        spent["evaluate"], _ = timed(lambda: client.evaluate(users=1000))
    figure(case, "; ".join(f"{label} {duration(seconds)}" for label, seconds in spent.items()))
