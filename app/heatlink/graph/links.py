"""A batch of links, as they travel between files, the database, the log and the graph."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from heatlink.arrays import Array
from heatlink.times import NO_TIME, SECOND

_NEVER, _LAST_SECOND = np.iinfo(np.int64).max, np.iinfo(np.uint32).max


def paired(users: Any, items: Any) -> Array:
    """`user << 32 | item`, which sorts by user and then by item. Each side is one key or many."""
    return np.asarray(np.asarray(users, np.int64) << 32 | np.asarray(items, np.int64))


@dataclass(slots=True)
class Links:
    """Columns of int64, of one length. Times are microseconds, or NO_TIME."""

    pairs: Array
    last_at: Array
    first_at: Array

    @classmethod
    def of(cls, pairs: Array, last_at: Array, first_at: Array | None = None) -> Links:
        """Where only one time is known or needed, it stands for both."""
        return cls(pairs, last_at, last_at if first_at is None else first_at)

    @classmethod
    def joined(cls, batches: Sequence[Links]) -> Links:
        if len(batches := [batch for batch in batches if len(batch)]) < 2:
            return batches[0] if batches else NO_LINKS
        return cls(*map(np.concatenate, zip(*map(Links._columns, batches), strict=True)))

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, chosen: Array | slice) -> Links:
        return Links(*(column[chosen] for column in self._columns()))

    def _columns(self) -> list[Array]:
        return [getattr(self, name) for name in self.__slots__]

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
        return np.asarray(np.not_equal(self._columns(), other._columns()).any(axis=0))

    def merged(self) -> Links:
        """One link a pair, in order, with its earliest first and its latest last time."""
        if (self.pairs[1:] > self.pairs[:-1]).all():
            return self
        links = self[np.argsort(self.pairs, kind="stable")]
        starts = np.flatnonzero(np.append(True, links.pairs[1:] != links.pairs[:-1]))
        first = np.minimum.reduceat(
            np.where(links.first_at == NO_TIME, _NEVER, links.first_at), starts
        )
        first[first == _NEVER] = NO_TIME
        return Links(links.pairs[starts], np.maximum.reduceat(links.last_at, starts), first)


NO_LINKS = Links.of(np.empty(0, np.int64), np.empty(0, np.int64))
