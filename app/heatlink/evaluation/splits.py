"""Holding links out. Nothing about the probe reaches the training side."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array
from heatlink.graph.pairs import paired
from heatlink.times import DAY, NO_TIME

# Times must span this many windows of recent links to count as a history.
WINDOWS = 4
MIN_RETURNING_USERS = 100


class Links(NamedTuple):
    users: Array
    items: Array
    first: Array
    last: Array

    def take(self, chosen: Array) -> Links:
        return Links._make(column[chosen] for column in self)


class Split(NamedTuple):
    train: Links
    probe: Links


def at_random(links: Links, fraction: float, rng: np.random.Generator) -> Split:
    held = np.zeros(len(links.users), bool)
    held[rng.choice(len(held), round(fraction * len(held)), replace=False, shuffle=False)] = True
    return Split(links.take(~held), links.take(held))


def by_time(links: Links, fraction: float, days: float | None = None) -> Split:
    """The links first seen last. Those with no time count as old."""
    if days is None:
        place = min(round((1 - fraction) * len(links.first)), len(links.first) - 1)
        cutoff = max(int(np.partition(links.first, place)[place]), NO_TIME + 1)
    else:
        cutoff = max(int(links.last.max()) - round(days * DAY), NO_TIME + 1)
    train = links.take(links.first < cutoff)
    # A repeat after the cutoff had not happened yet.
    train = train._replace(last=np.where(train.last < cutoff, train.last, train.first))
    return Split(train, links.take(links.first >= cutoff))


def fixed(links: Links, probe: Links) -> Split:
    leaked = np.isin(paired(links.users, links.items), paired(probe.users, probe.items))
    return Split(links.take(~leaked), probe)


def has_history(links: Links, recent_days: float, fraction: float) -> bool:
    """Whether a split by time means something: the order of a bulk upload is not time, and the
    latest links must come from enough users who were known before."""
    if np.count_nonzero(links.first == NO_TIME) > len(links.first) / 2:
        return False
    early, late = np.quantile(links.first[links.first != NO_TIME], [0.05, 0.95])
    if late - early < WINDOWS * recent_days * DAY:
        return False
    return returning_users(by_time(links, fraction)) >= min(
        MIN_RETURNING_USERS, np.unique(links.users).size / 4
    )


def usual_share(links: Links, days: float) -> float:
    """The share of the links that so many days bring, of the days that have any."""
    return days / max(len(np.unique(links.first[links.first != NO_TIME] // DAY)), 1)


def returning_users(split: Split) -> int:
    return int(np.isin(np.unique(split.probe.users), split.train.users).sum())
