from dataclasses import replace

import numpy as np
import pytest

from harness.synthetic import generate
from heatlink.datasets.catalogue import Catalogue
from heatlink.datasets.state import NEW_SETTINGS, built
from heatlink.evaluation import splits
from heatlink.evaluation.replay import Replay
from heatlink.evaluation.static import StaticTrial
from heatlink.graph import timeline
from heatlink.graph.links import Links, paired
from heatlink.schemas.recommendations import Options
from heatlink.schemas.scoring import Scoring
from heatlink.times import DAY

SHAPE, SIZE = (70, 60), 900
CATALOGUE = Catalogue.of(SHAPE[1], {key: str(key) for key in range(SHAPE[1])}, {})
CANDIDATES = [
    Scoring.model_validate(scoring).resolved
    for scoring in (
        {"lambda": 0.5, "trend": 1},
        {"lambda": 0.9},
        {"algorithm": "mass", "recency": 1},
        {"algorithm": "ordered", "latest_users": 5, "window": 2, "trend": 0.5},
        {"algorithm": "popular", "recent": True},
    )
]


def state_of(links):
    return built([links], len(links), SHAPE[0], CATALOGUE, NEW_SETTINGS | {"recent_days": 1})


@pytest.mark.parametrize(
    "options", [Options(), Options(min_degree=9, limit=5)], ids=["all", "some"]
)
def test_each_link_is_predicted_as_by_a_dataset_of_only_the_earlier_links(options, monkeypatch):
    monkeypatch.setattr(timeline, "MIN_LINKS", 50)
    monkeypatch.setattr(timeline, "MIN_USERS", 5)
    users, items = generate(*SHAPE, SIZE, item_skew=1.0)
    rng = np.random.default_rng(0)
    first = (rng.integers(200, size=SIZE) + np.where(users < 65, 0, 190)) // 2 * DAY
    first = np.minimum(first, (90 + rng.integers(20, size=SIZE)) * DAY)
    sightings = Links.of(paired(users, items), first)
    repeated = replace(sightings, last_at=first + rng.integers(100, size=SIZE) * DAY)
    train, probe = splits.for_replay(repeated, 0.15)
    replay = Replay(state_of(train), probe, options, SIZE, rng)
    is_counted = np.bincount(train.items, minlength=SHAPE[1]) >= options.min_degree
    expected = []
    for link in np.flatnonzero(is_counted[probe.items]):
        earlier = state_of(sightings[first < probe.first_at[link]])
        trial = StaticTrial(earlier, probe[link : link + 1], options, 0)
        if len(trial.users):
            measured = trial.measure(CANDIDATES, trial.users, True, int)
            expected.append([(each["ndcg"][0], each["ranking_score"][0]) for each in measured])
    assert replay.lists_for(replay.users) == len(expected) > 50
    for with_ranks in (True, False):
        measured = replay.measure(CANDIDATES, replay.users, with_ranks, int)
        for found, (ndcg, ranking_score) in zip(measured, np.mean(expected, axis=0), strict=True):
            assert found["ndcg"].mean() == pytest.approx(ndcg)
            assert found["ranking_score"].mean() == pytest.approx(ranking_score * with_ranks)
