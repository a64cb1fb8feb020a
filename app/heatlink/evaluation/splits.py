"""Holding links out. Nothing about the probe reaches the training side."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from heatlink.graph.links import Links
from heatlink.times import DAY, NO_TIME

# Times must span this many windows of recent links to count as a history.
WINDOWS = 4
MIN_RETURNING_USERS = 100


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
        cutoff = max(int(np.partition(links.first_at, place)[place]), NO_TIME + 1)
    else:
        cutoff = max(int(links.last_at.max()) - round(days * DAY), NO_TIME + 1)
    train = links[links.first_at < cutoff]
    # A repeat after the cutoff had not happened yet.
    train = replace(train, last_at=np.where(train.last_at < cutoff, train.last_at, train.first_at))
    return Split(train, links[links.first_at >= cutoff])


def fixed(links: Links, probe: Links) -> Split:
    leaked = np.isin(links.pairs, probe.pairs)
    return Split(links[~leaked], probe)


def has_history(links: Links, recent_days: float, fraction: float) -> bool:
    """Whether a split by time means something: the order of a bulk upload is not time, and the
    latest links must come from enough users who were known before."""
    if np.count_nonzero(links.first_at == NO_TIME) > len(links) / 2:
        return False
    early, late = np.quantile(links.first_at[links.first_at != NO_TIME], [0.05, 0.95])
    if late - early < WINDOWS * recent_days * DAY:
        return False
    return returning_users(by_time(links, fraction)) >= min(
        MIN_RETURNING_USERS, np.unique(links.users).size / 4
    )


def usual_share(links: Links, days: float) -> float:
    """The share of the links that so many days bring, of the days that have any."""
    return days / max(len(np.unique(links.first_at[links.first_at != NO_TIME] // DAY)), 1)


def returning_users(split: Split) -> int:
    return int(np.isin(np.unique(split.probe.users), split.train.users).sum())
