"""The most popular items, so that filling a list need not look at the whole catalogue."""

from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array
from heatlink.graph.adjacency import NO_KEYS, as_keys

KEPT = 1500


def popularity(recent: Array, degrees: Array, items: Array | slice) -> Array:
    """One number that orders by recent links, then by degree."""
    return np.asarray(recent[items].astype(np.int64) << 32 | degrees[items])


class Leaders(NamedTuple):
    """Every item whose popularity is above `floor`, and some that have since fallen to it."""

    items: Array = NO_KEYS
    floor: int = np.iinfo(np.int64).max

    @classmethod
    def of(cls, recent: Array, degrees: Array) -> Leaders:
        if len(recent) <= 2 * KEPT:
            return cls()
        values = popularity(recent, degrees, slice(None))
        floor = int(np.partition(values, -KEPT)[-KEPT])
        return cls(as_keys(np.flatnonzero(values > floor)), floor)

    def updated(self, recent: Array, degrees: Array, risen: Array) -> Leaders:
        """`risen` holds each item that has gained a link or a recent one."""
        risen = (
            risen[popularity(recent, degrees, risen) > self.floor] if len(self.items) else NO_KEYS
        )
        if (self.items.take(self.items.searchsorted(risen), mode="clip") == risen).all():
            return self
        items = as_keys(np.union1d(self.items, risen))
        return Leaders(items, self.floor) if len(items) <= 4 * KEPT else Leaders()

    def are_worn(self, recent: Array, degrees: Array) -> bool:
        above = np.count_nonzero(popularity(recent, degrees, self.items) > self.floor)
        return bool(above < KEPT // 4 and len(recent) > 2 * KEPT)
