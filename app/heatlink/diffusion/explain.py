"""Which source items gave a listed item its heat.

Source β's part in item α is the heat that passes through the users who have both. Where the formula
has a second order, the parts are those of its first pass.
"""

import numpy as np

from heatlink.arrays import Array, kernel
from heatlink.diffusion.family import Formula
from heatlink.diffusion.kernels import GRID
from heatlink.diffusion.layout import Cached, Scratch
from heatlink.graph.rows import Rows

REASONS = 3
GROUP = 32  # listed items share a pass, one bit each


@kernel
def _exact_slots(cached: Cached, nodes: Array, usable: bool) -> Array:
    slots = np.zeros(len(nodes), np.int64)
    for position, item in enumerate(nodes):
        if usable and item < len(cached.slots) and cached.slots[item] < len(cached.exact):
            slots[position] = cached.slots[item]
    return slots


@kernel
def _read_rows(
    cached: Cached,
    sources: Array,
    own: Array,
    listed: Array,
    theirs: Array,
    s: Scratch,
    parts: Array,
) -> None:
    """C is symmetric, so an exact row of either item holds the part."""
    exact, marks = cached.exact, s.marks
    for j, item in enumerate(listed):
        for p, source in enumerate(sources):
            if theirs[j]:
                parts[j, p] = exact[theirs[j], source]
            elif own[p]:
                parts[j, p] = exact[own[p], item]
    for term in range(len(cached.weights)):
        members = cached.term_items[cached.term_starts[term] : cached.term_starts[term + 1]]
        for item in members:
            marks[item] = 1
        for j, item in enumerate(listed):
            if marks[item]:
                for p, source in enumerate(sources):
                    if marks[source] and (theirs[j] or own[p]) >= cached.first_slots[term]:
                        parts[j, p] += cached.weights[term]
        for item in members:
            marks[item] = 0


@kernel
def _neighbours(rows: Rows, node: int) -> Array:
    return rows.cells[rows.spans[node, 0] : rows.spans[node, 0] + rows.spans[node, 1]]


@kernel
def _tag(items: Rows, listed: Array, theirs: Array, tags: Array) -> None:
    """Flip bit j at the users of each listed item j that has no row."""
    for j, item in enumerate(listed):
        if not theirs[j]:
            for user in _neighbours(items, item):
                tags[user] ^= 1 << j


@kernel
def _walk_shared_users(
    users: Rows, items: Rows, sources: Array, own: Array, f: Formula, s: Scratch, parts: Array
) -> None:
    tags, warmth, spans = s.tags, s.warmth, users.spans
    for p, source in enumerate(sources):
        if not own[p]:
            amount = max(float(items.spans[source, 1]), 1.0) ** -f.c if f.c != 0 else 1.0
            for user in _neighbours(items, source):
                if tags[user]:
                    degree = float(spans[user, 1])
                    weight = np.rint(GRID / degree) / GRID if f.b == 1 else degree**-f.b
                    if f.q != 1:
                        weight = (weight * warmth[user]) ** f.q / warmth[user]
                    for j in range(len(parts)):
                        parts[j, p] += amount * weight * (tags[user] >> j & 1)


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
def explain(
    users: Rows, items: Rows, cached: Cached, sources: Array, f: Formula, listed: Array, s: Scratch
) -> tuple[Array, Array]:
    """For each listed item, its strongest sources and their shares; a share of 0 is padding."""
    because, shares = np.zeros((len(listed), REASONS), np.int64), np.zeros((len(listed), REASONS))
    usable = f.b == 1 and f.c == 0 and f.q == 1
    own = _exact_slots(cached, sources, usable)
    for source in sources if f.q != 1 else sources[:0]:
        amount = max(float(items.spans[source, 1]), 1.0) ** -f.c
        for user in _neighbours(items, source):
            s.warmth[user] += amount
    for first in range(0, len(listed), GROUP):
        group = listed[first : first + GROUP]
        theirs, parts = _exact_slots(cached, group, usable), np.zeros((len(group), len(sources)))
        _read_rows(cached, sources, own, group, theirs, s, parts)
        if not theirs.all() and not own.all():
            _tag(items, group, theirs, s.tags)
            _walk_shared_users(users, items, sources, own, f, s, parts)
            _tag(items, group, theirs, s.tags)
        for j in range(len(group)):
            _strongest(parts[j], sources, because[first + j], shares[first + j])
    for source in sources if f.q != 1 else sources[:0]:
        for user in _neighbours(items, source):
            s.warmth[user] = 0
    return because, shares
