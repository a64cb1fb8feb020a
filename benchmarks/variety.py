"""Whether default lists look right: personal, quick to follow a user, and resting on evidence."""

from collections import Counter

import numpy as np
import polars as pl

from benchmarks import data, service
from benchmarks.accuracy import FILES, dataset, described
from benchmarks.report import figure
from harness.server import Server

CASES = ["personal", "similar"]
SAMPLE, FRESH = 500, 5


def run(case):
    with service.database("sqlite") as url, Server(url, workers=1) as server:
        {"personal": personal, "similar": similar}[case](service.client_of(server))


def sample(links, side, least, most=1 << 30):
    counts = links[side].value_counts().filter(pl.col("count").is_between(least, most))
    return counts[side].sort().shuffle(seed=0).head(SAMPLE).to_list()


def personal(client):
    with dataset(client, "films", FILES["movietweetings"], auto_tune=True) as shop:
        figure("MovieTweetings", described(shop))
        shop.configure(auto_tune=False)
        shop.import_file(data.DATA / "links/movietweetings/movies.dat", table="items")
        links = pl.read_parquet(shop.export(format="parquet"))
        chart = {item.id for item in shop.popular().items}
        lists = shop.recommend_many(sample(links, "user", 5)).results
        shared = np.mean([len(chart & {item.id for item in found.items}) for found in lists])
        figure("of 10, shared with the chart", f"{shared:.2f} (target 6)", shared <= 6)

        def animations(user):
            items = shop.recommend(user, with_attributes=True).items
            return sum("Animation" in item.categories for item in items)

        known = [item.id for item in shop.popular(category=["Animation"], limit=40).items]
        rng, counts = np.random.default_rng(0), []
        for user in sample(links, "user", 50)[:50]:
            own = set(links.filter(pl.col("user") == user)["item"])
            fresh = [(user, item) for item in rng.permutation(known).tolist() if item not in own]
            before, _ = animations(user), shop.add_links(fresh[:FRESH])
            counts.append((before, animations(user)))
            shop.delete_links(fresh[:FRESH])
        before, after = np.array(counts).T
        text = (
            f"{before.mean():.1f} to {after.mean():.1f}, and more for {np.mean(after > before):.0%}"
        )
        figure("of 10, animations after five fresh ones", text, after.mean() > before.mean())


def similar(client):
    for name, path in FILES.items():
        with dataset(client, "shop", path) as shop:
            links = pl.read_parquet(shop.export(format="parquet"))
            lists = {item: shop.similar(item).items for item in sample(links, "item", 20, 100)}
        users = {item: set(who) for item, who in links.group_by("item").agg("user").rows()}
        places = [(item, other) for item, listed in lists.items() for other in listed]
        is_lone = np.array([len(users[item] & users[other.id]) == 1 for item, other in places])
        is_scored = np.array([other.source == "diffusion" for _, other in places])
        lone = np.mean(is_lone & is_scored)
        commonest = max(Counter(other.id for _, other in places).values()) / len(lists)
        text = (
            f"{lone:.1%} of places on one user (target 2%); {1 - is_scored.mean():.1%} filled, and"
            f" with those {is_lone.mean():.1%} share just one; the commonest item in"
            f" {commonest:.1%} of lists (target 12%)"
        )
        figure(f"{name}, {len(lists)} items", text, lone <= 0.02 and commonest <= 0.12)
