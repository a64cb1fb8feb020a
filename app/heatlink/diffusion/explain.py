"""Which source items gave a listed item its heat.

Source β's part in item α is the heat that passes through the users who have both. Where the formula
has a second order, the parts are those of its first pass.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from heatlink.arrays import Array, kernel
from heatlink.diffusion.bounds import term_of
from heatlink.diffusion.family import Formula
from heatlink.diffusion.layout import Cached, Scratch
from heatlink.diffusion.walk import conductance, degree_sum, gather, row_of
from heatlink.graph.rows import Rows

REASONS = 3
GROUP = 32  # listed items share a pass, one bit each


@kernel
def _have_exact_rows(cached: Cached, nodes: Array, usable: bool) -> Array:
    have = np.zeros(len(nodes), np.bool_)
    for position, item in enumerate(nodes if usable else nodes[:0]):
        have[position] = cached.slots[item] < len(cached.exact)
    return have


@kernel
def _read_rows(cached: Cached, sources: Array, listed: Array, marks: Array, parts: Array) -> None:
    """C is symmetric, so an exact row of either item holds the part. Both are given as slots."""
    exact = cached.exact
    for j, slot in enumerate(listed):
        for p, source in enumerate(sources):
            if slot < len(exact):
                parts[j, p] = exact[slot, source]
            elif source < len(exact):
                parts[j, p] = exact[source, slot]
    for term in range(len(cached.term_starts) - 1):
        members, weight, first = term_of(cached, term)
        for slot in members:
            marks[slot] = 1
        for j, slot in enumerate(listed):
            for p, source in enumerate(sources if marks[slot] else sources[:0]):
                if marks[source] and first <= (slot if slot < len(exact) else source) < len(exact):
                    parts[j, p] += weight
        for slot in members:
            marks[slot] = 0


@kernel
def _tag(items: Rows, listed: Array, theirs: Array, tags: Array) -> None:
    """Flip bit j at the users of each listed item j that has no row."""
    for j, item in enumerate(listed):
        if not theirs[j]:
            for user in row_of(items, item):
                tags[user] ^= 1 << j


@kernel
def _walk_shared_users(
    users: Rows, items: Rows, sources: Array, own: Array, f: Formula, s: Scratch, parts: Array
) -> None:
    tags, warmth, spans = s.tags, s.warmth, users.spans
    for p, source in enumerate(sources):
        if not own[p]:
            amount = max(float(items.spans[source, 1]), 1.0) ** -f.c if f.c != 0 else 1.0
            for user in row_of(items, source):
                if tags[user]:
                    degree = float(spans[user, 1])
                    weight = conductance(degree) if f.b == 1 else degree**-f.b
                    if f.q != 1:
                        weight = (weight * warmth[user]) ** f.q / warmth[user]
                    part, tag = amount * weight, np.int64(tags[user])
                    while tag:
                        parts[trailing_zeros(tag), p] += part
                        tag &= tag - 1


@kernel
def _strongest(parts: Array, sources: Array, because: Array, shares: Array) -> None:
    total = parts.sum()
    for p, source in enumerate(sources):
        if parts[p] > 0 and parts[p] >= (shares[-1] - 1e-6) * total:
            # Rounded, so that the order of the sums cannot reorder equal parts.
            share, item = max(np.rint(parts[p] / total * 1e6), 1.0) / 1e6, np.int64(source)
            for place in range(REASONS):
                if (share, -item) > (shares[place], -because[place]):
                    share, shares[place] = shares[place], share
                    item, because[place] = because[place], item


@kernel
def _cost(items: Rows, cached: Cached, sources: Array, own: Array, listed: Array) -> int:
    """Roughly, in links that a walk would visit in the same time."""
    each_group = np.int64(2 * len(cached.term_slots))
    for p, source in enumerate(sources):
        each_group += 0 if own[p] else 4 * np.int64(items.spans[source, 1])
    tagging = 0 if own.all() else 2 * degree_sum(items, listed)
    return int(-(-len(listed) // GROUP) * each_group + tagging + 8 * len(listed) * len(sources))


@kernel
def explain(
    users: Rows,
    items: Rows,
    cached: Cached,
    sources: Array,
    f: Formula,
    listed: Array,
    s: Scratch,
    budget: int,
) -> tuple[Array, Array, bool]:
    """For each listed item, its strongest sources and their shares, and whether `budget` sufficed.

    A share of 0 is padding.
    """
    because, shares = np.zeros((len(listed), REASONS), np.int64), np.zeros((len(listed), REASONS))
    usable = f.b == 1 and f.c == 0 and f.q == 1 and len(cached.exact) > 0
    own = _have_exact_rows(cached, sources, usable)
    if _cost(items, cached, sources, own, listed) > budget:
        return because, shares, False
    for source in sources if f.q != 1 else sources[:0]:
        amount = max(float(items.spans[source, 1]), 1.0) ** -f.c
        for user in row_of(items, source):
            s.warmth[user] += amount
    for first in range(0, len(listed), GROUP):
        group = listed[first : first + GROUP]
        theirs = _have_exact_rows(cached, group, usable)
        parts = np.zeros((len(group), len(sources)))
        if usable:
            _read_rows(
                cached, gather(cached.slots, sources), gather(cached.slots, group), s.marks, parts
            )
        if not theirs.all() and not own.all():
            _tag(items, group, theirs, s.tags)
            _walk_shared_users(users, items, sources, own, f, s, parts)
            _tag(items, group, theirs, s.tags)
        for j in range(len(group)):
            _strongest(parts[j], sources, because[first + j], shares[first + j])
    for source in sources if f.q != 1 else sources[:0]:
        for user in row_of(items, source):
            s.warmth[user] = 0
    return because, shares, True
