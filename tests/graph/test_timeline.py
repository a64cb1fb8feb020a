import numpy as np
import pytest

from heatlink.graph import timeline
from heatlink.graph.timeline import Timeline, as_events
from heatlink.times import NO_TIME, SECOND

DAY = 86_400 * SECOND


def events(rows):
    return as_events(rows[:, 0], rows[:, 1])


@pytest.mark.parametrize("seed", range(5))
def test_recent_counts_follow_the_newest_link_forwards_and_backwards(seed, monkeypatch):
    monkeypatch.setattr(timeline, "CHUNK", 3)
    rng = np.random.default_rng(seed)

    def some(count):
        times = np.where(rng.random(count) < 0.1, NO_TIME, rng.integers(-5, 20, count) * DAY)
        return np.column_stack((rng.integers(4, size=count), times))

    links = some(40)
    line = Timeline(4, events(links), 7)
    for _ in range(200):
        added, days = some(rng.integers(12)), rng.choice([1, 7, 7, 30])
        gone = (rng.random(len(links)) < 0.1) | (links[:, 1] > rng.integers(-6, 90) * DAY)
        line.update(4, events(added), events(links[gone]), days)
        links = np.concatenate((links[~gone], added))
        timed = links[links[:, 1] != NO_TIME]
        recent = timed[timed[:, 1] >= timed[:, 1].max(initial=-99 * DAY) - days * DAY]
        assert line.recent.tolist() == np.bincount(recent[:, 0], minlength=4).tolist()
