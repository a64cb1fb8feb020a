"""Predicting the next link with the untouched default, through HTTP, beside trained peers."""

import time

import numpy as np
import polars as pl

from benchmarks import data, histories, service, trained
from benchmarks.accuracy import dataset, described
from benchmarks.report import figure
from harness.server import Server

CASES = ["peers", "last", "tuning"]
REPLAYED = ["ml-100k", "ml-1m", "movietweetings", "online-retail"]
GOALS = {"ALS": 2, "ALS, latest links": 1, "EASE, latest links": 1}
LAST_LINK_GOALS = {"amazon-beauty": 0.06, "ml-1m": 0.1813}


def run(case):
    with service.database("sqlite") as url, Server(url, workers=1) as server:
        {"peers": peers, "last": last, "tuning": tuning}[case](service.client_of(server))


def frame_of(history):
    columns = {"user": history.users, "item": history.items}
    return pl.DataFrame(columns | {"timestamp": history.seconds})


def peers(client):
    ratios = {peer: [] for peer in GOALS}
    for name in REPLAYED:
        ours, theirs = replayed(client, name), trained.peers(histories.load(name))
        for peer, (ndcg, settings) in theirs.items():
            ratios.get(peer, []).append(ours / ndcg)
            met = ours >= 0.98 * ndcg if peer in ("ALS", "trending") else None
            figure(f"  {peer}", f"{ndcg:.4f}: {ours / ndcg:.2f}× {settings}", met)
    for peer, goal in GOALS.items():
        mean = np.exp(np.log(ratios[peer]).mean())
        figure(f"geometric mean against {peer}", f"{mean:.2f}× (target {goal}×)", mean >= goal)


def replayed(client, name):
    """The dataset tunes itself on the earlier links. The others are then posted as they came."""
    history, gains, began = histories.load(name), [], time.monotonic()
    sent = history.known
    with dataset(client, name, frame_of(history.part(slice(sent))), auto_tune=True) as shop:
        figure(f"{name}, imported and tuned in {time.monotonic() - began:.0f} s", described(shop))
        shop.configure(auto_tune=False)
        for probe in history.probes():
            if sent < (known := history.before(probe)):
                shop.add_links(frame_of(history.part(slice(sent, sent := known))).rows())
            listed = shop.recommend(int(history.users[probe]), limit=histories.LIMIT).items
            gains.append(histories.gain([int(item.id) for item in listed], history.items[probe]))
    figure(f"{name}, NDCG@10", f"{np.mean(gains):.4f}")
    return np.mean(gains)


def last(client):
    """Each user's last link is kept out of the dataset, and so out of its tuning."""
    for name, goal in LAST_LINK_GOALS.items():
        links = frame_of(histories.load(name))
        is_last = pl.col("user").is_last_distinct()
        with (
            dataset(client, "test", links.filter(is_last)),
            dataset(client, "train", links.filter(~is_last), auto_tune=True) as shop,
        ):
            figure(f"{name}, tuned", described(shop))
            answer = shop.evaluate([{}], probe_dataset="test", users=200_000)
        [found] = answer.results
        text = f"Recall@10 {found.recall:.4f}, NDCG@10 {found.ndcg:.4f} (target {goal})"
        figure(f"{name}, the last links of {answer.users:,} users", text, found.ndcg >= goal)


def tuning(client):
    """How long an automatic tuning takes at 20M links, with their times and without."""
    links = pl.read_csv(data.csv_file("20m"))
    for kind, frame in (("timed", links), ("untimed", links.drop("timestamp"))):
        with dataset(client, kind, frame, auto_tune=True) as shop:
            job, reason = client.wait(shop.info().tuning.job), described(shop)
        seconds = (job.finished_at - job.started_at).total_seconds()
        figure(f"20M {kind} links", f"{seconds:.0f} s (target 120 s). {reason}", seconds <= 120)
