"""A batch of links, as they travel between files, the database, the log and the graph."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from heatlink.arrays import Array
from heatlink.graph.kinds import BLOCK, PLAIN
from heatlink.times import NO_TIME, SECOND

_NEVER, _LAST_SECOND = np.iinfo(np.int64).max, np.iinfo(np.uint32).max

WEIGHT_UNIT, LEAST_WEIGHT = 1_000_000, 1
TRAITS = {"kinds": PLAIN, "weight": 0, "weight_lag": 0, "count": 1}
"""The columns that many datasets never use, each with the value of a link that lacks it.

`kinds` has a bit for each kind of event that the link has had. `weight` is in millionths, and came
with an event `weight_lag` before `last_at`. `count` is the number of events.
"""


def paired(users: Any, items: Any) -> Array:
    """`user << 32 | item`, which sorts by user and then by item. Each side is one key or many."""
    return np.asarray(np.asarray(users, np.int64) << 32 | np.asarray(items, np.int64))


@dataclass(slots=True)
class Links:
    """Columns of int64, of one length. Times are microseconds, or NO_TIME."""

    pairs: Array
    last_at: Array
    first_at: Array
    traits: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def of(
        cls, pairs: Array, last_at: Array, first_at: Array | None = None, **traits: Array
    ) -> Links:
        """Where only one time is known or needed, it stands for both."""
        used = {name: values for name, values in traits.items() if (values != TRAITS[name]).any()}
        return cls(pairs, last_at, last_at if first_at is None else first_at, used)

    @classmethod
    def joined(cls, batches: Sequence[Links]) -> Links:
        if len(batches := [batch for batch in batches if len(batch)]) < 2:
            return batches[0] if batches else NO_LINKS
        names = {"pairs", "last_at", "first_at"}.union(*(batch.traits for batch in batches))
        return cls.of(**{n: np.concatenate([batch.column(n) for batch in batches]) for n in names})

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, chosen: Array | slice) -> Links:
        traits = {name: values[chosen] for name, values in self.traits.items()}
        return Links(self.pairs[chosen], self.last_at[chosen], self.first_at[chosen], traits)

    def column(self, name: str) -> Array:
        if name not in TRAITS:
            return np.asarray(getattr(self, name))
        values = self.traits.get(name)
        return np.full(len(self), TRAITS[name]) if values is None else values

    @property
    def are_blocks(self) -> Array:
        return np.asarray(self.column("kinds") & BLOCK != 0)

    @property
    def conducting(self) -> Links:
        """All but the blocks."""
        return self[~self.are_blocks] if "kinds" in self.traits else self

    @property
    def users(self) -> Array:
        return (self.pairs >> 32).astype(np.uint32)

    @property
    def items(self) -> Array:
        return self.pairs.astype(np.uint32)

    @property
    def seconds(self) -> Array:
        """`last_at` as the graph keeps it: whole seconds from 1970 to 2106. No time is 0."""
        return np.asarray(
            np.minimum(np.maximum(self.last_at // SECOND, 0), _LAST_SECOND), np.uint32
        )

    def differs_from(self, other: Links) -> Array:
        names = {"last_at", "first_at", *self.traits, *other.traits}
        return np.asarray(np.any([self.column(n) != other.column(n) for n in names], axis=0))

    def merged(self) -> Links:
        """One link a pair, in order, with its earliest first and its latest last time, all its
        kinds, and its latest weight. `events.tally` gives the counts."""
        if (self.pairs[1:] > self.pairs[:-1]).all():
            return self
        links = self[np.argsort(self.pairs, kind="stable")]
        starts = np.flatnonzero(np.append(True, links.pairs[1:] != links.pairs[:-1]))
        first = np.minimum.reduceat(
            np.where(links.first_at == NO_TIME, _NEVER, links.first_at), starts
        )
        first[first == _NEVER] = NO_TIME
        last = np.maximum.reduceat(links.last_at, starts)
        traits = _latest_weights(links, starts, last) if "weight" in links.traits else {}
        for name, combine in (("kinds", np.bitwise_or), ("count", np.maximum)):
            if name in links.traits:
                traits[name] = combine.reduceat(links.traits[name], starts)
        return Links.of(links.pairs[starts], last, first, **traits)


def _latest_weights(links: Links, starts: Array, last: Array) -> dict[str, Array]:
    """Of each run of `links`. A weight with no time counts as the latest so far, and among equal
    times the later row wins."""
    weights, lengths = links.traits["weight"], np.diff(starts, append=len(links))
    ends = np.repeat(last, lengths)
    lags = ends - np.where(links.last_at == NO_TIME, ends, links.last_at)
    lags = np.where(weights > 0, lags + links.column("weight_lag"), _NEVER)
    is_latest = lags == np.repeat(np.minimum.reduceat(lags, starts), lengths)
    rows = np.maximum.reduceat(np.arange(len(links)) * is_latest, starts)
    return {"weight": weights[rows], "weight_lag": lags[rows] * (weights[rows] > 0)}


def as_weights(values: Any) -> Array:
    """Numbers in the unit of `weight`. Zero or less is the least weight, and NaN is none."""
    scaled = np.maximum(np.rint(np.asarray(values, float) * WEIGHT_UNIT), LEAST_WEIGHT)
    return np.asarray(np.nan_to_num(scaled), np.int64)


NO_LINKS = Links.of(np.empty(0, np.int64), np.empty(0, np.int64))
