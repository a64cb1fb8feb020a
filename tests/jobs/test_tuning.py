import resource
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import psutil
import pytest

from harness.server import Server, eventually
from harness.synthetic import generate
from heatlink import ApiError
from heatlink.datasets import edits
from heatlink.evaluation.costs import Costs
from heatlink.jobs import auto_tuning
from heatlink.jobs.auto_tuning import verdict
from heatlink.store import datasets, log
from tests.datasets.test_live import new_row

LINKS = np.column_stack(generate(500, 300, 8000, item_skew=1.0))


@pytest.fixture
def shop(api):
    api.add_links(LINKS)
    return api


def test_an_evaluation_repeats_with_its_seed_and_reports_a_spread(shop):
    first, again = (
        shop.evaluate([{"lambda": 0.3}, {"algorithm": "popular"}], runs=3, seed=1) for _ in range(2)
    )
    assert first == again
    assert (first.split, first.probe_links, first.sampled) == ("random", 800, False)
    assert first.results[0].std.ndcg > 0
    assert first.results[0].hamming_diversity > first.results[1].hamming_diversity
    assert shop.evaluate(users=50).model_dump(include={"users", "sampled"}) == {
        "users": 50,
        "sampled": True,
    }


def test_a_fixed_probe_is_scored_on_the_served_lists(shop, server):
    probe = server.api()
    probe.add_links([(0, shop.recommend(0).items[0].id), (0, "unknown item"), ("stranger", 1)])
    answer = shop.evaluate([{}], probe_dataset=probe.name)
    assert (answer.split, answer.users, answer.new_users, answer.results[0].recall) == (
        "fixed",
        1,
        1,
        0.5,
    )


def test_a_dataset_that_cannot_be_split_says_so(api):
    api.import_file(b"user,item\na,x\nb,y\n")
    for options, cause in (
        ({}, "no user with links on both sides"),
        *(({"split": split}, "no times") for split in ("time", "replay", "last")),
    ):
        with pytest.raises(ApiError, match=cause):
            api.evaluate(**options)


@pytest.mark.parametrize("algorithm", ["bhc", "diffusion", "ordered", "whc"])
def test_a_tuning_changes_the_defaults_only_when_adopted(shop, algorithm):
    found = shop.tune(algorithm=algorithm, seed=0, time_limit=3, adopt=algorithm != "whc")
    assert found.best == max(found.trials, key=lambda trial: trial.score).candidate
    assert found.score != max(trial.score for trial in found.trials)
    assert (shop.info().defaults == found.best) == found.adopted == (algorithm != "whc")
    assert shop.recommend(0).algorithm == shop.info().defaults.algorithm


def test_auto_tuning_mends_a_bad_lambda_but_never_one_that_the_user_set(shop, server):
    shop.configure({"lambda": 1.5})
    small = server.api()
    small.configure(auto_tune=True)
    small.add_links(LINKS[:300])
    witness = server.api()
    witness.add_links(LINKS)
    witness.configure({"lambda": 1.5})
    witness.configure(auto_tune=True)
    assert "Chose " in eventually(lambda: witness.info().tuning, 120, 0.2).reason
    assert witness.info().defaults.lambda_ < 1
    assert (shop.info().defaults.lambda_, small.info().tuning) == (1.5, None)
    first = witness.info().tuning.job
    witness.import_file(b"user,item\nnew,1\n")
    eventually(lambda: witness.info().tuning.job != first, 120, 0.2)


@pytest.mark.parametrize(
    ("users", "gain", "preference", "current", "taken"),
    [
        (2000, 0.05, 1, {}, True),
        (2000, 0.001, 1, {}, False),
        (20, 0.5, 1, {}, False),
        (2000, -0.001, 1.1, {}, True),
        (2000, -0.05, 1, {"algorithm": "whc"}, True),
        (2000, -0.05, 1, {"algorithm": "popular", "recent": True}, False),
    ],
    ids=["clear", "slight", "few users", "more varied", "grown slow", "worse"],
)
def test_auto_tuning_takes_only_a_clear_gain(users, gain, preference, current, taken):
    scores = np.random.default_rng(0).random((2, users))
    scores[0] += gain - scores[0].mean() + scores[1].mean()
    rivals = [{"algorithm": "bhc", "lambda": 0.7}, {"algorithm": "bhc", "lambda": 0.5} | current]
    costs = Costs(10**6, 100, 500, 300)
    assert verdict(rivals, scores, np.array([preference, 1]), "", costs)[0] == taken


def episodes(viewers):
    """Each viewer follows one serial for eight episodes, from anywhere in it, one a day."""
    rng, start = np.random.default_rng(viewers[0]), datetime(2020, 1, 1)
    return [
        (viewer, (first + n) % 200, start + timedelta(days=viewer // 10 + n))
        for viewer, first in zip(
            viewers, rng.integers(200, size=len(viewers)).tolist(), strict=True
        )
        for n in range(8)
    ]


def test_a_dataset_with_a_history_learns_what_comes_next(api):
    api.add_links(episodes(range(600)))
    api.configure(auto_tune=True)
    assert "replay" in eventually(lambda: api.info().tuning, 120, 0.2).reason
    api.add_links([("ann", 150, "2020-04-01"), ("ann", 50, "2020-04-02")])
    [first, *_] = api.recommend("ann", explain=True).items
    assert (api.info().defaults.algorithm, first.id, first.because[0].id) == ("ordered", "51", "50")
    assert api.recommend("ann", lambda_=0.5).recency is None
    for split, predictions in (("replay", 300), ("last", None)):
        answer = api.evaluate([{}, {"lambda": 0.5}], split=split, predictions=predictions)
        assert (answer.predictions, answer.sampled) == (predictions, bool(predictions))
        assert answer.results[0].ndcg > 1.2 * answer.results[1].ndcg
    assert api.evaluate().split == "replay"


def test_another_tuning_is_due_once_a_quarter_of_the_links_are_new(db):
    def turn_over(viewers):
        with log.editing(db, row.key) as edit:
            edits.add_links(
                edit, [[edits.Event(str(v), str(i), 0) for v, i, _ in episodes(viewers)]]
            )
            for viewer in viewers:
                edits.delete_user(edit, str(viewer - 300))
        with db.snapshot() as conn:
            now = datasets.get(conn, row.key)
            return now.link_count, auto_tuning.is_due(conn, now)

    row = new_row(db)
    assert turn_over(range(300)) == (2400, True)
    with log.editing(db, row.key) as edit:
        edit.configure(edit.settings | {"tuning": {"links": 2400, "links_added": 2400}})
    assert turn_over(range(300, 370)) == (2400, False)
    assert turn_over(range(370, 380)) == (2400, True)
    with log.editing(db, row.key) as edit:
        edit.configure(edit.settings | {"auto_tune": False})
    assert turn_over(range(380, 500)) == (2400, False)


def test_the_papers_movielens_figures_are_reproduced(api, data):
    api.import_file(data / "links/ml-100k/u.item", table="items")
    assert api.import_file(data / "links/ml-100k/u.data", min_rating=3).added == 82_520
    heat, bhc = api.evaluate(
        [{"algorithm": "heat"}, {"lambda": 0.84}], split="random", runs=10, seed=0
    ).results
    assert heat.ranking_score == pytest.approx(0.1516, abs=0.004)
    assert bhc.ranking_score == pytest.approx(0.0852, abs=0.003)
    assert bhc.hamming_diversity == pytest.approx(0.925, abs=0.005)
    assert bhc.mean_degree == pytest.approx(197, abs=6)


def test_a_tuning_of_many_runs_keeps_to_its_memory_and_its_time(sqlite_url):
    users, items = generate(4000, 3000, 300_000)
    with Server(sqlite_url, workers=1) as server, server.api() as api:
        api.import_file(pl.DataFrame({"user": users, "item": items}))
        api.tune(users=10)
        [worker] = psutil.Process(server.process.pid).children()
        worker.rlimit(resource.RLIMIT_DATA, [worker.memory_info().data + (700 << 20)] * 2)
        found = api.tune(runs=100, time_limit=8, users=100)
    assert (found.stopped_by, found.runs < 100) == ("time_limit", True)


@pytest.mark.parametrize("path", ["online-retail/all.csv.gz", "movietweetings/ratings.dat"])
def test_new_links_barely_move_the_tuned_lists_of_others(sqlite_url, data, path):
    def kept():
        after = api.recommend_many(users).results
        pairs = zip(before, after, strict=True)
        return np.mean([len({i.id for i in a.items} & {i.id for i in b.items}) for a, b in pairs])

    with Server(sqlite_url, workers=1) as server, server.api() as api:
        api.import_file(data / "links" / path)
        api.tune(algorithm="auto", limit=20, predictions=2000, time_limit=6, seed=0, adopt=True)
        users, items = ([found.id for found in call(limit=300)] for call in (api.users, api.items))
        before = api.recommend_many(users).results
        assert api.info().defaults.trend > 0
        for at in (None, "1911-12-01", "2013-09-10"):
            api.add_links([(f"new at {at}", items[0], at)])
            assert kept() >= 9
        api.add_links([(f"new {n}", items[n]) for n in range(30)])
        assert kept() >= 8


def test_an_evaluation_measures_the_lists_that_its_filters_give(shop):
    plain, filtered = (shop.evaluate([{}], seed=0, min_degree=least) for least in (0, 60))
    assert filtered.probe_links < plain.probe_links
    assert min(listed.degree for listed in filtered.results[0].degree_histogram) >= 60
