import numpy as np
import pytest

from heatlink.graph import timeline
from heatlink.graph.links import Links, paired
from heatlink.graph.timeline import Timeline, as_events
from heatlink.times import DAY, EARLIEST, NO_TIME


def events(links):
    return as_events(Links.of(paired(links[:, 0], links[:, 1]), links[:, 2]))


def recent_by_definition(links, days, now):
    """Visits, each a user's links of one moment, are taken from the newest until they suffice."""
    timed = [(user, item, max(at, EARLIEST)) for user, item, at in links.tolist()]
    by_day = np.unique([at // DAY for _, _, at in timed], return_counts=True)[1]
    busy_days = np.minimum(by_day / timeline.FULL_DAY_LINKS, 1).sum()
    wanted, taken = max(round(days * len(timed) / max(busy_days, 1)), timeline.MIN_LINKS), []
    for visit in sorted({(at, user) for user, _, at in timed if at <= now + DAY}, reverse=True):
        if len(taken) >= wanted and len({user for user, _ in taken}) >= timeline.MIN_USERS:
            break
        taken += [(user, item) for user, item, at in timed if (at, user) == visit]
    return np.bincount([item for _, item in taken], minlength=4).tolist()


@pytest.mark.parametrize("seed", range(5))
def test_recent_counts_equal_their_definition_after_any_change(seed, monkeypatch):
    for name, value in {"CHUNK": 3, "MIN_LINKS": 6, "MIN_USERS": 5}.items():
        monkeypatch.setattr(timeline, name, value)
    rng = np.random.default_rng(seed)

    def some(count):
        times = np.where(rng.random(count) < 0.1, NO_TIME, rng.integers(-5, 20, count) * DAY)
        return np.column_stack((rng.integers(9, size=count), rng.integers(4, size=count), times))

    links = some(40)
    line = Timeline(4, events(links), 7, 0)
    for _ in range(200):
        added, days = some(rng.integers(12)), rng.choice([0.01, 0.05, 0.13, 7])
        gone = (rng.random(len(links)) < 0.1) | (links[:, 2] > rng.integers(-6, 90) * DAY)
        now = int(rng.integers(-8, 30)) * DAY
        line.update(4, events(added), events(links[gone]), days, now)
        links = np.concatenate((links[~gone], added))
        assert line.recent.tolist() == recent_by_definition(links, days, now)


@pytest.mark.parametrize("day", [-9000, 108, 4000, 60_000])
def test_one_link_of_any_date_moves_the_window_by_about_one_link(day):
    rng = np.random.default_rng(0)
    links = rng.integers([5000, 50, 100 * DAY], size=(50_000, 3))
    line = Timeline(50, events(links), 7, 5000 * DAY)
    before = line.recent.copy()
    line.update(50, events(np.array([[1, 1, day * DAY]])), events(links[:0]), 7, 5000 * DAY)
    assert before.sum() == pytest.approx(3500, abs=2)
    assert np.abs(line.recent - before).sum() <= 4


def test_links_of_one_moment_are_parted_by_user_so_that_every_item_keeps_its_share():
    links = np.random.default_rng(0).integers([5000, 5, 1], size=(50_000, 3))
    recent = Timeline(5, events(links), 0.5, 0).recent
    assert recent.tolist() == pytest.approx([5000] * 5, rel=0.1)


def test_the_first_live_links_do_not_outweigh_an_import_that_had_no_times():
    links = np.random.default_rng(0).integers([5000, 50, 1], size=(50_030, 3))
    links[30:, 2] = NO_TIME
    assert Timeline(50, events(links), 7, 0).recent.tolist() == np.bincount(links[:, 1]).tolist()
