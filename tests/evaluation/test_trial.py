import itertools

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import rankdata
from sklearn.metrics import ndcg_score

from benchmarks.synthetic import generate
from heatlink.diffusion import chain, reference
from heatlink.diffusion.family import BY_DEGREE, Formula
from heatlink.diffusion.layout import NO_CACHE, Candidates, new_stamp
from heatlink.evaluation import splits
from heatlink.evaluation.splits import Links
from heatlink.evaluation.trial import Trial
from heatlink.graph.timeline import Timeline, as_events
from heatlink.times import DAY, LATEST, NO_TIME
from tests.conftest import always_use_rows

SHAPE, LIMIT = (60, 400), 25
FORMULAS = [
    Formula(a=0.2),
    Formula(a=0.84),
    Formula(a=0.5, trend=1.0),
    Formula(c=1.0, h=-0.75),
    Formula(kind=BY_DEGREE),
]


@pytest.fixture(scope="module")
def links():
    users, items = generate(*SHAPE, 700, item_skew=1.2)
    first = np.random.default_rng(0).integers(60, size=700) * DAY
    return Links(users, items, first, first + 5 * DAY)


def test_every_measure_equals_an_independent_implementation(links, monkeypatch):
    always_use_rows(monkeypatch)
    split = splits.at_random(links, 0.2, np.random.default_rng(0))
    listable = np.arange(SHAPE[1]) % 11 != 0
    trial = Trial(split, listable, SHAPE[0], 7, 1 << 26)
    train, probe = (csr_array((np.ones(len(part.users)), part[:2]), shape=SHAPE) for part in split)
    degrees, graph = train.sum(axis=0), trial.engine.graph.snapshot
    events = as_events(split.train.users, split.train.items, split.train.last)
    recent = Timeline(SHAPE[1], events, 7, LATEST).recent
    for formula, found in zip(FORMULAS, trial.measure(FORMULAS, trial.users, LIMIT), strict=True):
        served, ranks, expected = [], [], {"precision": [], "recall": [], "ndcg": []}
        for user in trial.users:
            own, held = train[[user]].toarray()[0], (probe[[user]].toarray()[0] > 0) & listable
            scores = degrees if formula.kind else reference.diffuse(train, own, formula, recent)
            eligible = listable & (own == 0)
            ranks += list((rankdata(-scores[eligible].round(9)) / eligible.sum())[held[eligible]])
            sources = graph.users.of(user)
            among = Candidates(listable, new_stamp(), sources, 0)
            served.append(
                chain.rank(
                    chain.View(graph, recent, NO_CACHE), sources, formula, among, LIMIT, True
                ).items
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
        assert train.last.max() < probe.first.min()
        assert len(train.users) + len(probe.users) == len(links.users)


def test_a_fixed_probe_is_taken_out_of_the_training_links(links):
    assert len(splits.fixed(links, links.take(np.arange(700) < 50)).train.users) == 650


def test_only_a_real_history_is_split_by_time(links):
    assert splits.has_history(links, 7, 0.2)
    assert not splits.has_history(links._replace(first=links.first // 10_000), 7, 0.2)
    assert not splits.has_history(links._replace(first=np.full(700, NO_TIME)), 7, 0.2)
