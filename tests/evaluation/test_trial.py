import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import rankdata
from sklearn.metrics import ndcg_score

from harness.synthetic import generate
from heatlink.datasets.catalogue import Catalogue
from heatlink.datasets.state import NEW_SETTINGS, built
from heatlink.evaluation import splits
from heatlink.evaluation.static import StaticTrial
from heatlink.graph.links import Links, paired
from heatlink.lists import pipeline, sources
from heatlink.lists.plan import Plan
from heatlink.schemas.recommendations import Options
from heatlink.scoring import reference
from heatlink.scoring.algorithms import formula_of
from heatlink.times import DAY, NO_TIME
from tests.conftest import always_use_rows

SHAPE, LIMIT = (60, 400), 25
CANDIDATES = [
    {"algorithm": "bhc", "lambda": 0.2},
    {"algorithm": "bhc", "lambda": 0.84},
    {"algorithm": "bhc", "lambda": 0.5, "trend": 1},
    {"algorithm": "mass"},
    {"algorithm": "ho_cf", "second_order": -0.75},
    {"algorithm": "popular", "recent": False},
]


@pytest.fixture(scope="module")
def links():
    users, items = generate(*SHAPE, 700, item_skew=1.2)
    first = np.random.default_rng(0).integers(60, size=700) * DAY
    return Links.of(paired(users, items), last_at=first + 5 * DAY, first_at=first)


def test_every_measure_equals_an_independent_implementation(links, monkeypatch):
    always_use_rows(monkeypatch)
    split = splits.at_random(links, 0.2, np.random.default_rng(0))
    listable = np.arange(SHAPE[1]) % 11 != 0
    catalogue = Catalogue.of(SHAPE[1], {key: str(key) for key in range(SHAPE[1])}, {})
    state = built([split.train], len(split.train), SHAPE[0], catalogue, NEW_SETTINGS)
    options = Options(limit=LIMIT, exclude=np.flatnonzero(~listable).tolist())
    trial = StaticTrial(state, split.probe, options, 1 << 26)
    train, probe = (
        csr_array((np.ones(len(part)), (part.users, part.items)), shape=SHAPE) for part in split
    )
    degrees, recent = train.sum(axis=0), state.recent
    measured = trial.measure(CANDIDATES, trial.users, True, int)
    unranked = trial.measure(CANDIDATES, trial.users, False, int)
    assert [found["ndcg"].tolist() for found in unranked] == [
        found["ndcg"].tolist() for found in measured
    ]
    for candidate, found in zip(CANDIDATES, measured, strict=True):
        formula, plan = formula_of(candidate), Plan(state, options, candidate)
        served, ranks, expected = [], [], {"precision": [], "recall": [], "ndcg": []}
        for user in trial.users:
            own, held = train[[user]].toarray()[0], (probe[[user]].toarray()[0] > 0) & listable
            scores = degrees if formula.kind else reference.diffuse(train, own, formula, recent)
            eligible = listable & (own == 0)
            ranks += list((rankdata(-scores[eligible].round(9)) / eligible.sum())[held[eligible]])
            served.append(
                pipeline.run(plan, sources.of_user_keys(plan, np.array([user]))).items[0, 0]
            )
            order = np.zeros(SHAPE[1])
            order[served[-1]] = np.arange(LIMIT, 0, -1)
            expected["precision"].append(held[served[-1]].mean())
            expected["recall"].append(held[served[-1]].sum() / held.sum())
            expected["ndcg"].append(ndcg_score([held], [order], k=LIMIT))
        for name, values in expected.items():
            np.testing.assert_allclose(found[name], values)
        assert found["ranking_score"].mean() == pytest.approx(np.mean(ranks), abs=2e-4)
        overlaps = [len(set(a) & set(b)) for a, b in itertools.combinations(served, 2)]
        assert found["hamming_diversity"] == pytest.approx(1 - np.mean(overlaps) / LIMIT)
        assert found["mean_degree"] == pytest.approx(degrees[np.array(served)].mean())
        assert found["coverage"] == len(np.unique(served)) / listable.sum()
        counts = np.bincount(degrees[np.array(served)].ravel().astype(int))
        assert np.trim_zeros(found["degree_histogram"], "b").tolist() == counts.tolist()


def test_nothing_after_the_cutoff_reaches_the_training_side(links):
    for train, probe in (splits.by_time(links, 0.2), splits.by_time(links, 0.2, days=20)):
        assert train.last_at.max() < probe.first_at.min()
        assert len(train.users) + len(probe.users) == len(links.users)


def test_a_fixed_probe_is_taken_out_of_the_training_links(links):
    assert len(splits.fixed(links, links[:50]).train.users) == 650


def test_only_a_real_history_is_replayed(links):
    assert splits.has_history(links, 0.2)
    assert not splits.has_history(replace(links, first_at=links.first_at // 10_000), 0.2)
    assert not splits.has_history(replace(links, first_at=np.full(700, NO_TIME)), 0.2)
    assert not splits.has_history(replace(links, first_at=links.users * np.int64(DAY)), 0.2)


def test_the_last_split_holds_out_one_latest_link_of_each_user_who_has_two(links):
    train, probe = splits.last_of_each_user(links, np.random.default_rng(0))
    assert sorted(probe.users) == np.flatnonzero(np.bincount(links.users) > 1).tolist()
    assert len(train) + len(probe) == len(links)
    for user, at in zip(probe.users, probe.first_at, strict=True):
        assert train.last_at[train.users == user].max() <= at


def test_times_before_1970_are_never_replayed_since_the_graph_has_no_order_for_them(links):
    early = Links.of(links.pairs, links.first_at - 58 * DAY)
    assert not splits.has_history(Links.of(links.pairs, links.first_at - 3000 * DAY), 0.2)
    train, probe = splits.for_replay(early, 0.5)
    assert train.seconds.max() < probe.seconds.min()


def test_one_upload_that_holds_most_of_the_links_is_what_a_replay_starts_from(links):
    is_live = np.arange(700) % 12 == 0
    uploaded = Links.of(links.pairs, np.where(is_live, links.first_at + 9 * DAY, DAY))
    assert len(splits.for_replay(uploaded, 0.1).probe) == is_live.sum()
    strangers = Links.of(uploaded.pairs + (is_live * np.arange(700) * 100 << 32), uploaded.last_at)
    assert not splits.has_history(strangers, 0.1)
