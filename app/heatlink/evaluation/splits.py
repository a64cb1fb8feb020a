"""Holding links out. Nothing about the probe reaches the training side."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array
from heatlink.graph.links import Links
from heatlink.times import DAY, NO_TIME, SECOND

# Times that span less are more likely those of a bulk upload than of what people did.
MIN_SPAN = 2 * DAY
MIN_RETURNING_USERS = 30


class Split(NamedTuple):
    train: Links
    probe: Links


def at_random(links: Links, fraction: float, rng: np.random.Generator) -> Split:
    held = np.zeros(len(links), bool)
    held[rng.choice(len(held), round(fraction * len(held)), replace=False, shuffle=False)] = True
    return Split(links[~held], links[held])


def by_time(links: Links, fraction: float, days: float | None = None) -> Split:
    """The links first seen last. Those with no time count as old."""
    if days is None:
        place = min(round((1 - fraction) * len(links)), len(links) - 1)
        # The earliest moment stays, however much of the dataset one upload has put there.
        cutoff = max(int(np.partition(links.first_at, place)[place]), int(links.first_at.min()) + 1)
    else:
        cutoff = max(int(links.last_at.max()) - round(days * DAY), NO_TIME + 1)
    train = links[links.first_at < cutoff]
    # A repeat after the cutoff had not happened yet.
    train = replace(train, last_at=np.where(train.last_at < cutoff, train.last_at, train.first_at))
    return Split(train, links[links.first_at >= cutoff])


def for_replay(links: Links, fraction: float, days: float | None = None) -> Split:
    """`by_time` of the first sightings, with the probe in order of time."""
    train, probe = by_time(_first_sightings(links), fraction, days)
    return Split(train, probe[np.argsort(probe.first_at, kind="stable")])


def last_of_each_user(links: Links, rng: np.random.Generator) -> Split:
    """Of each user with two links or more, the one first seen last. Chance settles a tie."""
    links = _first_sightings(links)
    users, latest = links.users, np.full(int(links.users.max()) + 1, NO_TIME + 1)
    np.maximum.at(latest, users, links.first_at)
    is_last = (links.first_at == latest[users]) & (np.bincount(users) > 1)[users]
    tied, held = rng.permutation(np.flatnonzero(is_last)), np.zeros(len(links), bool)
    held[tied[np.unique(users[tied], return_index=True)[1]]] = True
    return Split(links[~held], links[held])


def _first_sightings(links: Links) -> Links:
    """Without repeats, whose times could tell of the future; and in the graph's whole seconds,
    which begin in 1970."""
    first = np.where(links.first_at < SECOND, NO_TIME, links.first_at // SECOND * SECOND)
    return replace(links, first_at=first, last_at=first)


def fixed(links: Links, probe: Links, relisted: int = 0) -> Split:
    """A link of only `relisted` kinds stays, since a view may well come before the purchase."""
    leaked = np.isin(links.pairs, probe.pairs) & (links.column("kinds") & ~relisted != 0)
    return Split(links[~leaked], probe)


def has_history(links: Links, fraction: float) -> bool:
    """Whether the latest links can be replayed: they have times, which are not those of one
    upload, and enough of their users have an earlier link."""
    timed = links.first_at[links.first_at >= SECOND]
    if len(timed) <= fraction * len(links) or np.ptp(np.quantile(timed, [0.05, 0.95])) < MIN_SPAN:
        return False
    train, probe = for_replay(links, fraction)
    degrees = np.bincount(train.users, minlength=int(links.users.max()) + 1)
    returning = np.unique(probe.users[follow_others(probe, degrees)]).size
    return bool(returning >= min(MIN_RETURNING_USERS, np.count_nonzero(degrees) / 4))


def timed_count(links: Links, split: str) -> int:
    """How many links have a time that the split can go by."""
    return int((links.first_at > NO_TIME if split == "time" else links.first_at >= SECOND).sum())


def follow_others(probe: Links, degrees: Array) -> Array:
    """Which links of a probe have an earlier link of their user, in it or in `degrees`."""
    earliest = np.where(degrees > 0, NO_TIME, np.iinfo(np.int64).max)
    np.minimum.at(earliest, probe.users, probe.first_at)
    return np.asarray(earliest[probe.users] < probe.first_at)
