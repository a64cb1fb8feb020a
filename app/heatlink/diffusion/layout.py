"""The arrays that the kernels take, and the scratch space that each thread lends them."""

import threading
from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array
from heatlink.graph.adjacency import Snapshot

BLOCK = 64


class Cached(NamedTuple):
    """Dense rows of C = Aᵀ·diag(1/k)·A, and the terms that bring them to one snapshot.

    Term t adds `weights[t]` to C[β, α] for every β and α among its items, in the rows whose slot
    is at least `first_slots[t]`.
    """

    slots: Array
    """Each item's row. Row 0 is all zeros, and means that the item has none."""
    exact: Array
    coarse: Array
    """16-bit upper bounds. For the slots of `exact` they are bfloat16. The later rows are loose:
    they have no exact twin, and their cells count multiples of their entry in `levels`."""
    levels: Array
    term_starts: Array
    term_items: Array
    weights: Array
    first_slots: Array


NO_CACHE = Cached(
    np.zeros(0, np.uint32),
    np.zeros((1, 0)),
    np.zeros((1, 0), np.uint16),
    np.zeros(1, np.float32),
    np.zeros(1, np.int64),
    np.zeros(0, np.uint32),
    np.zeros(0),
    np.zeros(0, np.int64),
)


class Candidates(NamedTuple):
    """The items that a list may hold."""

    listable: Array
    stamp: int
    """Equal stamps promise the same `listable`, degrees and recent counts."""
    excluded: Array
    min_degree: int


class Heat(NamedTuple):
    """An item's heat: `Scratch.heat`, its cells in the `slots`, and its users' `Scratch.warmth`."""

    reached: int
    """How many items `Scratch.reached` lists."""
    bounded: bool
    """Whether `Scratch.bounds` is in use, as an upper bound on the last two parts."""
    slots: Array
    warm: Array


class Scratch(NamedTuple):
    """`warmth`, `tags`, `heat`, `marks` and `bounds` are all zero between calls."""

    warmth: Array
    warm: Array
    tags: Array
    heat: Array
    reached: Array
    marks: Array
    bounds: Array
    ranks: Array
    weights: Array
    """Each item's share of its rank that no source changes, kept from query to query."""
    weighed: Array
    """The stamp, least degree, exponent and trend for which `weights` holds."""


_local = threading.local()


def scratch_for(graph: Snapshot) -> Scratch:
    users, items = len(graph.users.spans), len(graph.items.spans)
    held: Scratch | None = getattr(_local, "scratch", None)
    if held is None or len(held.warm) <= users or len(held.heat) < items + BLOCK:
        users = max(users + users // 4 + 1, len(held.warm) if held else 0)
        items = max(items + items // 4 + BLOCK, len(held.heat) if held else 0)
        _local.scratch = held = Scratch(
            warmth=np.zeros(users),
            warm=np.zeros(users, np.uint32),
            tags=np.zeros(users, np.uint32),
            heat=np.zeros(items),
            reached=np.zeros(items, np.uint32),
            marks=np.zeros(items, np.uint32),
            bounds=np.zeros(items, np.float32),
            ranks=np.zeros(items, np.int16),
            weights=np.zeros(items, np.int16),
            weighed=np.full(4, np.nan),
        )
    return held
