"""The heat that passes from one source to one item, through the users who have both."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from heatlink.arrays import Array, inner
from heatlink.scoring.query import Query
from heatlink.scoring.walk import conductance, order_of, row_of

GROUP = 32  # items share a pass over the sources' users, with one bit of a tag each


@inner
def walk_pairs(
    query: Query, listed: Array, is_known: Array, is_source_known: Array, parts: Array
) -> None:
    """Fill `parts`, listed items × sources, for a weight of 1, where neither side is known.

    With a sharpness, the scratch space must hold each user's warmth.
    """
    formula, tags, warmth = query.formula, query.scratch.tags, query.scratch.warmth
    _flip_tags(query, listed, is_known)
    for column, source in enumerate(query.sources.items):
        if is_source_known[column]:
            continue
        for user in row_of(query.items, source):
            if tags[user]:
                degree, exponent = float(query.users.spans[user, 1]), formula.user_exponent
                part = conductance(degree) if exponent == 1 else degree**-exponent
                if formula.sharpness != 1:
                    part = (part * warmth[user]) ** formula.sharpness / warmth[user]
                tag = np.int64(tags[user])
                while tag:
                    parts[trailing_zeros(tag), column] += part
                    tag &= tag - 1
    _flip_tags(query, listed, is_known)


@inner
def _flip_tags(query: Query, listed: Array, is_known: Array) -> None:
    tags = query.scratch.tags
    for bit, item in enumerate(listed):
        if not is_known[bit]:
            for user in row_of(query.items, item):
                tags[user] ^= 1 << bit


@inner
def canonical_heat(query: Query, item: Any) -> float:
    """An item's heat in plain conduction, the same to the last bit on every replica: each source's
    part is exact, and they are added in order of key."""
    sources = query.sources
    parts, nothing = np.zeros((1, len(sources.items))), np.zeros(len(sources.items) + 1, np.bool_)
    walk_pairs(query, np.full(1, item, np.uint32), nothing, nothing, parts)
    heat = 0.0
    for column in order_of(sources.items):
        heat += sources.weights[column] * parts[0, column]
    return heat
