"""How much each of a user's links counts as a source, and whether its item is left out.

    factor = the weight of its weightiest kind · its own weight / the mean of the user's weights

So stars, hours and plays all come to about 1, which is also the factor of a link with no weight.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from heatlink.arrays import Array, inlined, kernel, uncounted, with_fixed_types
from heatlink.datasets.state import State
from heatlink.graph.kinds import BLOCK, PLAIN
from heatlink.graph.links import LEAST_WEIGHT
from heatlink.graph.marks import Marks
from heatlink.graph.rows import Rows
from heatlink.scoring.query import scratch_for
from heatlink.scoring.top import Queries

MOST_MEDIANS = 10
"""A weight counts as at most so many times the user's median, so one obsession is not all."""
LEAST_FACTOR = 0.01


class Reading(NamedTuple):
    """How one kind of list reads kinds. The masks have their bits."""

    kind_weights: Array
    had: int
    """A link with any of these leaves its item out, as a block always does."""
    counted: int
    """A link with none of these has no weight."""
    by_count: bool
    """Whether each of a link's events counts."""


def weighed(state: State, keys: Array, reading: Reading) -> Queries:
    scratch = scratch_for(state.graph)
    spans, cells, seconds, weights, left_spans, left = _weigh(
        state.graph.users, state.marks, keys, reading, scratch.heat, scratch.marks
    )
    return Queries(Rows(spans, cells, seconds), Rows(left_spans, left), weights, keys)


@inlined
def _row(rows: Rows, node: Any) -> tuple[Array, Array]:
    is_there = 0 <= node < len(rows.spans)
    start = np.int64(rows.spans[node, 0]) if is_there else 0
    stop = start + (np.int64(rows.spans[node, 1]) if is_there else 0)
    return rows.cells[start:stop], rows.seconds[start:stop]


@with_fixed_types
@kernel
def _weigh(
    users: Rows, marks: Marks, keys: Array, reading: Reading, kinds: Array, factors: Array
) -> tuple[Array, ...]:
    """`kinds` and `factors` are zeros by item, and are left so."""
    size = marked = 0
    for user in keys:
        size, marked = size + len(_row(users, user)[0]), marked + len(_row(marks.kinds, user)[0])
    spans, left_spans = np.zeros((len(keys), 2), np.uint32), np.zeros((len(keys), 2), np.uint32)
    cells, seconds, weights = np.empty(size, np.uint32), np.empty(size, np.uint32), np.empty(size)
    left, count, left_count = np.empty(size + marked, np.uint32), 0, 0
    for row, user in enumerate(keys):
        spans[row, 0], left_spans[row, 0] = count, left_count
        (kinded, masks), (rated, bits) = _row(marks.kinds, user), _row(marks.weight, user)
        repeated, counts = _row(marks.count, user if reading.by_count else -1)
        for position, item in enumerate(kinded):
            kinds[item] = masks[position]
            if masks[position] & BLOCK:
                left[left_count], left_count = item, left_count + 1
        _write_factors(rated, bits.view(np.float32), factors)
        for position, item in enumerate(repeated):
            factors[item] = (factors[item] or 1.0) * counts[position]
        items, times = _row(users, user)
        for position, item in enumerate(items):
            mask = np.int64(kinds[item]) or PLAIN
            cells[count], seconds[count] = item, times[position]
            weights[count] = (factors[item] or 1.0) * _weightiest(mask & reading.counted, reading)
            left[left_count] = item
            count, left_count = count + 1, left_count + int(mask & reading.had != 0)
        spans[row, 1], left_spans[row, 1] = len(items), left_count - left_spans[row, 0]
        for touched in (kinded, rated, repeated):
            for item in touched:
                kinds[item] = factors[item] = 0
    return spans, cells, seconds, weights, left_spans, left


@uncounted
def _weightiest(mask: Any, reading: Reading) -> float:
    weight = 0.0
    while mask:
        weight, mask = max(weight, reading.kind_weights[trailing_zeros(mask)]), mask & (mask - 1)
    return weight


@uncounted
def _write_factors(items: Array, ascending: Array, factors: Array) -> None:
    """The median leaves out what was never played, which is often most of a library."""
    unused, total = 0, 0.0
    while unused < len(items) - 1 and ascending[unused] <= LEAST_WEIGHT:
        unused += 1
    most = MOST_MEDIANS * float(ascending[(unused + len(items)) // 2]) if len(items) else 0.0
    for weight in ascending:
        total += min(float(weight), most)
    for position, item in enumerate(items):
        factors[item] = max(
            min(float(ascending[position]), most) * len(items) / total, LEAST_FACTOR
        )
