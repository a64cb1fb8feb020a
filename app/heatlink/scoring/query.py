"""One list's inputs as the kernels take them, and the scratch space that each thread lends."""

import itertools
import threading
from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array
from heatlink.graph.adjacency import NO_KEYS, Snapshot
from heatlink.graph.rows import Rows
from heatlink.scoring.formula import Formula

UNLIMITED = 1 << 62  # as a budget, which counts links visited
PADDING = 512  # arrays by item have this many places to spare, for loops over whole blocks

new_stamp = itertools.count().__next__
"""A number by which to tell, cheaply, that large arrays are the same as last time."""


class Sources(NamedTuple):
    """Distinct items, each with the positive amount of heat that starts from it."""

    items: Array
    weights: Array


class Eligible(NamedTuple):
    """The items that may be listed."""

    mask: Array
    stamp: int
    """Equal stamps promise the same degrees and recent counts, and the same mask and boosts but
    for the items in `patched`."""
    excluded: Array
    """Items to leave out although the mask has them."""
    boosts: Array = np.zeros(0, np.float32)
    """By item, a factor for its score. With none, all are 1."""
    patched: Array = NO_KEYS
    """Under one stamp, this only ever gains items at its end."""


class Biases(NamedTuple):
    """Rows of `selection.biases_of`, kept from query to query."""

    values: Array
    keys: Array
    """What each row holds for: an `Eligible.stamp`, an item exponent, a trend, and how many of the
    patched items it has seen."""


class Scratch(NamedTuple):
    """`warmth`, `tags`, `heat`, `marks` and `tallies` are all zero between calls."""

    warmth: Array
    warm_users: Array
    tags: Array
    heat: Array
    reached_items: Array
    marks: Array
    """By item, its weight as a source."""
    tallies: Array
    """By item, its heat and its users as one complex number, so that one addition makes both."""
    grades: Array
    biases: Biases
    powers: Array
    """A table for each of the four uses of `walk.raise_to`."""


class Query(NamedTuple):
    users: Rows
    items: Rows
    recent: Array
    sources: Sources
    is_weighted: bool
    """Whether any source's weight is not 1."""
    formula: Formula
    eligible: Eligible
    scratch: Scratch
    visits: Array = NO_KEYS
    """In a bounded walk, how many users to visit from each source."""


_local = threading.local()


def scratch_for(graph: Snapshot, formulas: int = 1) -> Scratch:
    users, items = len(graph.users.spans) + 1, len(graph.items.spans) + PADDING
    held: Scratch | None = getattr(_local, "scratch", None)
    sizes = (len(held.warmth), len(held.heat), len(held.biases.keys)) if held else (0, 0, 0)
    if held is None or users > sizes[0] or items > sizes[1] or formulas > sizes[2]:
        users, items = max(users + users // 4, sizes[0]), max(items + items // 4, sizes[1])
        _local.scratch = held = Scratch(
            warmth=np.zeros(users),
            warm_users=np.zeros(users, np.uint32),
            tags=np.zeros(users, np.uint32),
            heat=np.zeros(items),
            reached_items=np.zeros(items, np.uint32),
            marks=np.zeros(items),
            tallies=np.zeros(items, complex),
            grades=np.zeros(items, np.int16),
            biases=Biases(np.zeros((formulas, items), np.int16), np.full((formulas, 4), np.nan)),
            powers=np.zeros((4, 4096)),
        )
    return held


def plain_walk(graph: Snapshot) -> Query:
    """A query that lists nothing, with which to walk from any sources."""
    sources, nothing = Sources(NO_KEYS, np.zeros(0)), Eligible(np.zeros(0, bool), 0, NO_KEYS)
    recent, scratch = np.zeros(0, np.int32), scratch_for(graph)
    return Query(graph.users, graph.items, recent, sources, False, Formula(), nothing, scratch)
