"""Every route, job, client call and command, on a tiny dataset and on awkward shapes.

Meanwhile another process asks for a list from a second, tiny dataset 200 times a second. Its
slowest answer during each call shows whether that call delays others. A case such as
`tiny/postgres` runs on Postgres.
"""

import multiprocessing
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import service
from benchmarks.report import duration, figure
from benchmarks.service import PATH
from harness.server import HEATLINK, Server
from harness.synthetic import generate

DIFFUSION = "algorithm=diffusion&lambda=0.4&user_exponent=0.7&source_exponent=0.4&sharpness=2"
REPEATS = 40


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
    "100k-users": lambda: three_links_each(1),
    "1m-users": lambda: three_links_each(10),
    "everybodys-item": lambda: three_links_each(10, everybodys=True),
    "giant-user": giant_user,
}


def run(case):
    print(f"\n## {case}")
    shape, _, kind = case.partition("/")
    users, items = CASES[shape]()
    some = np.random.default_rng(1).choice(users, REPEATS).tolist()
    with (
        service.database(kind or "sqlite") as url,
        Server(url, workers=1) as server,
        tempfile.TemporaryDirectory() as folder,
    ):
        client, file = service.client_of(server), Path(folder, "links.csv")
        pl.DataFrame({"user": users, "item": items}).write_csv(file)
        client.factorize([[1]], rank=1)  # the worker has started
        with watched(server, client) as measure:
            measure("import", lambda: client.import_file(file))
            rare = [{"id": id_, "categories": ["rare"]} for id_ in range(0, items.max(), 1000)]
            client.update_items([item | described(item["id"]) for item in rare])
            client.configure(kinds={"view": {"weight": 0.2, "relist": True}})
            variants = {"niche": {"share": 0.5, "options": {"lambda": 0.8}}}
            client.save_placement("home", {"where": "price!=3"}, variants)
            time.sleep(3)  # for the cached rows
            for label, call in short_calls(service.Connection(server), client).items():
                measure(label, lambda call=call: list(map(call, some)), REPEATS)
            with tuned_default(client):
                listing = short_calls(service.Connection(server), client)["list"]
                measure("a tuned default", lambda: list(map(listing, some)), REPEATS)
            for label, call in commands(server, folder).items():
                measure(f"heatlink {label}", call)
            for label, call in long_calls(client, users).items():
                measure(label, call)


def described(item):
    number = item // 1000
    return {"title": f"Book {number % 7}", "attributes": {"price": number % 9, "brand": number % 5}}


@contextmanager
def tuned_default(client):
    before = client.info().defaults
    best = client.tune(algorithm="auto", users=200, time_limit=5, seed=0, adopt=True).best
    print("tuned to", best.model_dump(exclude_none=True))
    yield
    client.configure(before)


def short_calls(http, client):
    def listing(query):
        path = PATH + "/users/{}/recommendations?"
        return lambda user: http.call(path.format(user) + query.format(time.time() % 1))

    def get(path):
        return lambda user: http.call(path.format(user))

    return {
        "list": listing(""),
        "limit=1000": listing("limit=1000"),
        "a new λ each": listing("lambda={}"),
        "rare filter": listing("category=rare"),
        "explain": listing("explain=true"),
        "diffusion": listing(DIFFUSION),
        "user 0's list": lambda _: listing("")(0),
        "user 0's list, explained": lambda _: listing("explain=true")(0),
        "stranger": lambda user: listing("")(-user - 1),
        "basket": lambda _: http.call(f"{PATH}/recommendations", {"items": [1, 2, 3]}),
        "similar": get(PATH + "/items/0/similar"),
        "ordered": listing("algorithm=ordered"),
        "where, boost and max_per": listing("where=price!=3&boost=brand=1:2&max_per=brand:2"),
        "pin and explore": listing("pin=1&explore=2"),
        "placement": listing("placement=home"),
        "placement's figures": get(PATH + "/placements/home/stats?by_day=true"),
        "together": get(PATH + "/items/0/together"),
        "again": get(PATH + "/users/{}/again"),
        "audience": get(PATH + "/items/0/audience"),
        "an item's links": get(PATH + "/items/0/links"),
        "popular": get(PATH + "/popular"),
        "popular by degree": get(PATH + "/popular?recent=false"),
        "links": get(PATH + "/users/{}/links"),
        "item": get(PATH + "/items/0"),
        "items": get(PATH + "/items"),
        "users": get(PATH + "/users"),
        "dataset": get(PATH),
        "datasets": get("/v1/datasets"),
        "degrees": get(PATH + "/degrees"),
        "jobs": get("/v1/jobs"),
        "metrics": get("/metrics"),
        "add": lambda user: http.add(user, 7),
        "add, then list": lambda user: (http.add(user, 8), listing("")(user)),
        "add, then stranger": lambda user: (http.add(user, 9), listing("")(-1)),
        "add a new item, then filter": lambda user: (
            http.add(user, f"new-{user}"),
            listing("category=rare")(user),
        ),
        "delete": lambda user: http.call(f"{PATH}/users/{user}/links/7", method="DELETE"),
        "add a view": lambda user: client.add_links([(user, 5)], kind="view"),
        "add a block": lambda user: client.add_links([(user, 6)], kind="block"),
        "list, with kinds": listing(""),
        "client.recommend": client.recommend,
        "client.add_links": lambda user: client.add_links([(f"guest-{user}", 1)]),
        "client.merge": lambda user: client.merge(f"guest-{user}", user),
        "client.update_items": lambda user: client.update_items([{"id": 1, "title": f"{user}"}]),
        "client.token": client.token,
        "client.similar": lambda _: client.similar(0),
        "client.popular": lambda _: client.popular(),
        "client.item": lambda _: client.item(0),
        "client.info": lambda _: client.info(),
        "client.datasets": lambda _: client.datasets(),
        "client.create": lambda _: client.create(),
        "client.configure": lambda _: client.configure(auto_tune=False),
        "client.jobs": lambda _: client.jobs(),
    }


def commands(server, folder):
    def command(*arguments, **settings):
        env = server.env | {"HEATLINK_URL": server.url} | settings
        return lambda: subprocess.run(
            [*HEATLINK, *arguments], env=env, check=True, capture_output=True
        )

    Path(folder, "matrix.csv").write_text("1,1,0\n0,1,1\n")
    empty = {"HEATLINK_DATABASE_URL": f"sqlite:///{folder}/restored.db"}
    return {
        "--help": command("--help"),
        "datasets": command("datasets"),
        "recommend": command("recommend", "1"),
        "backup": command("backup", f"{folder}/backup.db"),
        "restore": command("restore", f"{folder}/backup.db", **empty),
        "jobs": command("jobs"),
        "import --dry-run": command("import", f"{folder}/links.csv", "--dry-run"),
        "export links": command("export", "links"),
        "evaluate": command("evaluate", "--users", "100"),
        "tune": command("tune", "--users", "100"),
        "factorize": command("factorize", f"{folder}/matrix.csv", "--rank", "2"),
    }


def long_calls(client, users):
    bulk = [(f"bulk-{n // 10}", n % 1000) for n in range(10_000)]
    return {
        "batch of 1,000": lambda: client.recommend_many(users[-1000:]),
        "search items": lambda: client.items("no such item"),
        "search users": lambda: client.users("no such user"),
        "user 0's links": lambda: client.links(0),
        "add 10,000": lambda: client.add_links(bulk),
        "delete 10,000": lambda: client.delete_links(bulk),
        "export links": client.export,
        "export items": lambda: client.export("items"),
        "evaluate 1,000 users": lambda: client.evaluate(users=1000),
        "tune on 1,000 users": lambda: client.tune(users=1000, time_limit=10),
        "export lists": client.export_recommendations,
        "export similar items": lambda: client.export_recommendations(subject="items"),
        "sync, as a dry run": lambda: client.import_file(
            b"id,title\n1,One\n", table="items", missing="hide", dry_run=True
        ),
        "factorize for 2 s": lambda: client.factorize(rank=5, time_limit=2),
        "submit, cancel, delete": lambda: client.delete_job(
            client.cancel(client.submit("factorization", [[1]], rank=1).id).id
        ),
        "delete by time": lambda: client.delete_links(before="2000-01-01"),
        "delete user 0": lambda: client.delete_user(0),
        "delete item 0": lambda: client.delete_item(0),
        "delete the dataset": lambda: (client.delete(), time.sleep(1)),
    }


@contextmanager
def watched(server, client):
    """Yields a function that times a call, and reports it with the watcher's slowest answer."""
    light = client.dataset("light")
    light.create()
    light.add_links([(1, 1), (2, 1), (2, 2)])
    context = multiprocessing.get_context("fork")
    slowest = context.Value("d")
    watcher = context.Process(target=watch, args=(server, slowest), daemon=True)

    def measure(label, call, repeats=1):
        slowest.value, began = 0, time.perf_counter()
        call()
        spent = (time.perf_counter() - began) / repeats
        time.sleep(0.02)
        figure(label, f"{duration(spent):>9}; others waited up to {duration(slowest.value)}")

    watcher.start()
    try:
        yield measure
        assert watcher.is_alive()
    finally:
        watcher.kill()


def watch(server, slowest):
    http = service.Connection(server)
    while True:
        began = time.perf_counter()
        http.call("/v1/datasets/light/users/1/recommendations")
        slowest.value = max(slowest.value, time.perf_counter() - began)
        time.sleep(0.005)
