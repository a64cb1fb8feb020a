"""A link as one int64, `user << 32 | item`, so that links sort by user and then by item."""

from typing import Any

import numpy as np

from heatlink.arrays import Array

ITEM_MASK = 0xFFFFFFFF


def paired(users: Any, items: Any) -> Array:
    """Each side is one key or many."""
    return np.asarray(np.asarray(users, np.int64) << 32 | np.asarray(items, np.int64))


def user_of(pairs: Array) -> Array:
    return pairs >> 32


def item_of(pairs: Array) -> Array:
    return pairs & ITEM_MASK


def ends_of(pairs: Array) -> tuple[Array, Array]:
    """The users and the items, as the graph's keys."""
    return user_of(pairs).astype(np.uint32), pairs.astype(np.uint32)
