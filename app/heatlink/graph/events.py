"""Counting a link's events. They are told apart by their times, so one sent again adds nothing.

A link knows its first and its last time. The *inner* events, between those, are stored apart.
"""

from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array
from heatlink.graph.links import Links
from heatlink.times import NO_TIME


class Tally(NamedTuple):
    counts: Array
    """For each distinct pair, in order."""
    inner: Links
    """The inner events that were not known."""


def tally(rows: Links, known: Links) -> Tally:
    """`rows` are events and links to be merged, and `known` some inner events of theirs.

    A row may count more events than there are times for, as one from an export does. An event that
    falls within its span is then taken for one of those.
    """
    pairs, owners = np.unique(rows.pairs, return_inverse=True)
    owners = np.concatenate((owners, owners, pairs.searchsorted(known.pairs)))
    moments = np.concatenate((rows.first_at, rows.last_at, known.last_at))
    distinct, places = np.unique(moments, return_inverse=True)
    keys = owners << 32 | places  # which sort by pair, and then by time
    firsts, lasts, known_keys = np.split(keys, [len(rows), 2 * len(rows)])
    events = np.unique(keys[moments != NO_TIME])
    within = np.maximum(events.searchsorted(lasts, "right") - events.searchsorted(firsts), 1)
    timeless = np.zeros(len(pairs), np.int64)
    np.maximum.at(timeless, firsts >> 32, rows.column("count") - within)
    counts = np.maximum(np.bincount(events >> 32, minlength=len(pairs)), 1) + timeless
    inner = events[1:-1][events[:-2] >> 32 == events[2:] >> 32]
    inner = inner[~np.isin(inner, known_keys)]
    return Tally(counts, Links.of(pairs[inner >> 32], distinct[inner & 0xFFFFFFFF]))
