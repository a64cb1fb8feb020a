"""Kinds, items with no links, and the lists beyond a user's own, against simple baselines."""

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks import data, service
from benchmarks.accuracy import dataset, described
from benchmarks.report import figure
from harness.server import Server, eventually

CASES = ["kinds", "new", "retail"]
LINKS = data.DATA / "links"
CATALOGUES = {
    "amazon-beauty": ("links.csv.gz", "items.csv"),
    "ml-latest-small": ("ratings.csv", "movies.csv"),
    "ml-1m": ("ratings.dat", "movies.dat"),
}
LAST_DAYS = 28


def run(case):
    with service.database("sqlite") as url, Server(url, workers=1) as server:
        {"kinds": kinds, "new": new_items, "retail": retail}[case](service.client_of(server))


def kinds(client):
    """Taobao's held-out purchases, with the automatic default."""
    links = pl.read_csv(LINKS / "taobao/train.csv.gz")
    declared = {"cart": {"weight": 1, "relist": True}, "purchase": {"weight": 1}}
    cases = {"purchases alone": links.filter(kind="purchase"), "carts and purchases": links}
    with dataset(client, "test", "taobao/test.csv"):
        for (label, frame), goal in zip(cases.items(), (None, 0.19), strict=True):
            (shop := client.dataset(f"taobao-{len(frame)}")).create()
            shop.configure(kinds=declared)
            shop.import_file(frame)
            eventually(lambda shop=shop: shop.info().tuning, 600, 0.2)
            [found] = shop.evaluate([{}], probe_dataset="test", users=200_000).results
            text = f"Recall@10 {found.recall:.4f}. {described(shop)}"
            figure(f"Taobao, {label}", text, goal and found.recall >= goal)


def new_items(client):
    """A tenth of the items lose their links, and are ranked for the users who had any of them."""
    for name, (link_file, item_file) in CATALOGUES.items():
        with dataset(client, "whole", f"{name}/{link_file}") as whole:
            whole.import_file(LINKS / name / item_file, table="items")
            links, items = (
                pl.read_parquet(whole.export(table, "parquet")) for table in ("links", "items")
            )
        new = links["item"].unique().sort().sample(fraction=0.1, seed=0).to_list()
        kept, hidden = (links.filter(pl.col("item").is_in(new) == side) for side in (False, True))
        had, wanted = (dict(part.group_by("user").agg("item").rows()) for part in (kept, hidden))
        users = sorted(had.keys() & wanted.keys())
        with dataset(client, "stripped", kept.select("user", "item", "last_at")) as shop:
            shop.update_items(items.select("id", "title", "categories"))
            found = shop.recommend_many(users, only=new, explore=10, fill=False).results
        ours = [[item.id for item in each.items] for each in found]
        theirs = tf_idf_lists(items, new, [had[user] for user in users])
        mine, peer = (
            np.mean([ndcg(listed, wanted[u]) for u, listed in zip(users, lists, strict=True)])
            for lists in (ours, theirs)
        )
        figure(f"{name}, NDCG@10 of new items", f"{mine:.4f}; TF-IDF {peer:.4f}", mine >= peer)


def tf_idf_lists(items, candidates, histories):
    """The candidates with the highest sums of cosines to a user's items."""
    words = TfidfVectorizer().build_analyzer()
    vectors = TfidfVectorizer(analyzer=list).fit_transform(
        [*words(title or ""), *(f"#{name}" for name in categories or ())]
        for title, categories in items.select("title", "categories").rows()
    )
    rows = {id_: row for row, id_ in enumerate(items["id"])}
    cosines = (vectors @ vectors[[rows[id_] for id_ in candidates]].T).toarray()
    sums = (cosines[[rows[id_] for id_ in history]].sum(axis=0) for history in histories)
    return [[candidates[n] for n in np.argsort(-each)[:10]] for each in sums]


def ndcg(listed, wanted):
    gains = 1 / np.log2(np.arange(2, 12))
    return gains[np.flatnonzero(np.isin(listed, wanted))].sum() / gains[: len(wanted)].sum()


def retail(client):
    """Online Retail's last four weeks, from the orders before them."""
    names = {"CustomerID": "user", "StockCode": "item", "InvoiceDate": "timestamp"}
    lines = pl.read_csv(LINKS / "online-retail/all.csv.gz", infer_schema=False).rename(names)
    lines = lines.drop_nulls("user").filter(pl.col("Quantity").cast(int) > 0)
    lines = lines.with_columns(pl.col("timestamp").str.to_datetime())
    is_late = pl.col("timestamp") > pl.col("timestamp").max() - pl.duration(days=LAST_DAYS)
    earlier, later = lines.filter(~is_late), lines.filter(is_late)
    with dataset(client, "retail", earlier.select(names.values())) as shop:
        for compare in (again, together, audience):
            label, baseline, rows = compare(shop, earlier, later)
            ours, theirs = np.mean(
                [[len({*a} & {*wanted}) for a in each] for wanted, *each in rows], 0
            )
            figure(
                f"{label}, {len(rows):,} cases",
                f"{ours:.3f}; {baseline} {theirs:.3f}",
                ours > theirs,
            )


def ids(entries):
    return [entry.id for entry in entries]


def again(shop, earlier, later):
    counted = earlier.group_by("user", "item").agg(
        pl.col("InvoiceNo").n_unique(), pl.col("timestamp").max()
    )
    ranked = counted.sort("InvoiceNo", "timestamp", "item", descending=True)
    usual = dict(ranked.group_by("user").agg(pl.col("item").head(10)).rows())
    rows = [
        (bought, ids(shop.again(user).items), usual[user])
        for user, bought in later.group_by("user").agg("item").rows()
        if user in usual
    ]
    return "again, hits in 10", "the most frequent, then the latest", rows


def together(shop, earlier, later):
    """One item of each order is given, and the others are wanted."""
    orders = later.sample(fraction=1, shuffle=True, seed=0).group_by("InvoiceNo").agg("item")
    rows = [
        (others, ids(shop.together(first).items), ids(shop.similar(first).items))
        for _, (first, *others) in orders.rows()
        if others
    ]
    return "together, hits in 10", "similar", rows


def audience(shop, earlier, later):
    """Known customers who first buy a known item."""
    holders = dict(earlier.group_by("item").agg("user").rows())
    degrees = earlier.group_by("user").agg(pl.col("item").n_unique())
    active, rows = degrees.sort("item", "user", descending=True)["user"].to_list(), []
    for item, buyers in later.group_by("item").agg("user").rows():
        having = set(holders.get(item, ()))
        if having and (wanted := set(buyers).intersection(active) - having):
            usual = [user for user in active if user not in having][:50]
            rows.append((wanted, ids(shop.audience(item, limit=50).users), usual))
    return "audience, hits in 50", "the most active", rows
