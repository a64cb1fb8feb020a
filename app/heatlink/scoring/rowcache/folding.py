"""Writing the cached rows: building one from the graph, and folding a user's change into them.

Bounds only ever rise, so a new link costs them one row and one column. What that and the rounding
add in excess is taken from the row's slack, and a row that has none left is built again.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from heatlink.arrays import Array, inlined, inner, kernel, uncounted
from heatlink.graph.rows import Rows
from heatlink.scoring import walk
from heatlink.scoring.query import UNLIMITED, Query, Sources
from heatlink.scoring.rowcache.layout import CHUNK, SPAN, Cached

FULL = 255
# A row of C sums to its item's degree, and may be this much too high.
SLACK = 0.02
# Scores divide by the degree to some λ near this, so their bounds are about equally tight.
SCALE_EXPONENT, SCALE_FLOOR = 0.6, 4.0
# In the sides of a change: the user had the item, and the user has it.
HAD, HAS = 1, 2


class Fold(NamedTuple):
    """One user's change, as slots, which the rows before `next_slot` already hold."""

    before: Array
    after: Array
    next_slot: int = 0


@inlined
def _scale_for(degree: Any) -> Any:
    return max(float(degree), SCALE_FLOOR) ** SCALE_EXPONENT


@kernel
def scales_for(degrees: Array) -> Array:
    scales = np.empty(len(degrees), np.float32)
    for position, degree in enumerate(degrees):
        scales[position] = _scale_for(degree)
    return scales


@kernel
def walk_costs(users: Rows, items: Rows) -> Array:
    costs = np.zeros(len(items.spans))
    for item in range(len(costs)):
        for user in walk.row_of(items, item):
            costs[item] += users.spans[user, 1] + 8
    return costs


@inner
def _bound_row(cached: Cached, slot: int, row: Array) -> float:
    """Write a row's cells, and return their level."""
    scaled, scales = np.empty(len(row), np.float32), cached.scales
    for column in range(len(row)):
        scaled[column] = np.float32(row[column]) / scales[column]
    scaled[slot], cached.diagonals[slot] = 0, row[slot]
    bits, peak = scaled.view(np.int32), np.int32(0)  # in the order of the floats, and faster
    for column in range(len(row)):
        peak = max(peak, bits[column])
    largest = max(float(np.int32(peak).view(np.float32)), 1e-6)
    level = 2.0 ** math.ceil(math.log2(largest / (FULL - 8)))
    cells, peaks, per_level = cached.cells[slot], cached.peaks[slot], np.float32(1 / level)
    for column in range(len(row)):
        cells[column] = np.int32(np.ceil(scaled[column] * per_level))
    for span in range(len(peaks)):
        most, part = np.uint8(0), cells[span * SPAN :]
        for j in range(SPAN):
            most = max(most, part[j])
        peaks[span] = most
    return level


@kernel
def build_row(query: Query, cached: Cached, slack: Array, slot: int) -> float:
    """A row is a plain walk from its item. Storing the level that this returns puts it to use."""
    items, order, heat = query.items, cached.items, query.scratch.heat
    size, reached = (
        len(items.spans),
        walk.conduct(query, Sources(order[slot : slot + 1], np.ones(1)), UNLIMITED),
    )
    row = cached.exact[slot] if slot < len(cached.exact) else np.zeros(len(order))
    for column in range(size):
        row[column] = heat[order[column]]
    walk.cool(query.scratch, size, reached)
    slack[slot] = _slack_for(items.spans[order[slot], 1])
    return _bound_row(cached, slot, row)


@inlined
def _slack_for(degree: Any) -> Any:
    return 1 + SLACK * degree


@kernel
def rescale(items: Rows, cached: Cached, changed: Array) -> None:
    """Coarsen the columns of items that have outgrown their scale, or they would coarsen every
    row."""
    cells, scales = cached.cells, cached.scales
    for column in changed:
        while _scale_for(items.spans[cached.items[column], 1]) > 2 * scales[column]:
            for slot in range(len(cached.levels)):
                if cells[slot, column]:
                    cells[slot, column] = (cells[slot, column] + 1) // 2
            scales[column] *= 2
            chunk = column // CHUNK
            cached.chunk_scales[chunk] = max(cached.chunk_scales[chunk], scales[column])


@inner
def _merged(before: Array, after: Array, width: int) -> tuple[Array, Array]:
    """The slots of both, ascending, and each one's sides."""
    sides = np.zeros(width, np.uint8)
    for slot in before:
        sides[slot] |= HAD
    for slot in after:
        sides[slot] |= HAS
    slots, count = np.empty(len(before) + len(after) + 1, np.uint32), 0
    for word, eight in enumerate(sides.view(np.uint64)):
        for slot in range(8 * word, 8 * word + 8 * (eight != 0)):
            slots[count] = slot
            count += sides[slot] != 0
    return slots[:count], walk.gather(sides, slots[:count])


@kernel
def fold(items: Rows, cached: Cached, slack: Array, change: Fold, cells: int) -> int:
    """Take 1/k off between the user's items `before`, and add 1/k between those `after`.

    Stops after about `cells` cells, and returns the row to go on from, or -1.
    """
    before, after, first_slot = change
    slots, sides = _merged(before, after, len(cached.items))
    old_weight = walk.conductance(max(len(before), 1))
    new_weight = walk.conductance(max(len(after), 1))
    changes = np.zeros((4, len(slots)))  # to a row's cells, by the sides of its own item
    rising, risen = np.empty((4, len(slots)), np.uint32), np.zeros(4, np.int64)
    for position, side in enumerate(sides):
        loss, gain = old_weight * (side & HAD != 0), new_weight * (side & HAS != 0)
        changes[HAD, position], changes[HAS, position] = -loss, gain
        changes[HAD | HAS, position] = gain - loss
        for row_side in (HAS, HAD | HAS):
            rising[row_side, risen[row_side]] = position
            risen[row_side] += changes[row_side, position] > 0
    for position, slot in enumerate(slots):
        if slot < first_slot or slot >= len(cached.levels) or not cached.levels[slot]:
            continue
        if cells <= 0:
            return int(slot)
        row_side, is_exact = sides[position], slot < len(cached.exact)
        cells -= risen[row_side] + (len(slots) if is_exact else 20)
        if is_exact:
            _add_to_row(cached.exact[slot], slots, changes[row_side])
        slack[slot] += int(row_side == HAS) - int(row_side == HAD)
        slack[slot] -= _raise(
            cached, slot, slots, changes[row_side], rising[row_side, : risen[row_side]]
        )
        if slack[slot] < 0 and is_exact:
            cells -= len(cached.items) // 4
            slack[slot] = _slack_for(items.spans[cached.items[slot], 1])
            cached.levels[slot] = _bound_row(cached, slot, cached.exact[slot])
        elif slack[slot] < 0:
            cached.levels[slot] = 0
    return -1


@uncounted
def _add_to_row(row: Array, columns: Array, changes: Array) -> None:
    for position, column in enumerate(columns):
        row[column] += changes[position]


@uncounted
def _raise(cached: Cached, slot: Any, columns: Array, changes: Array, rising: Array) -> float:
    """Raise a row's bounds. Returns the sum added, which is infinite if a cell overflowed."""
    cells, peaks, added = cached.cells[slot], cached.peaks[slot], 0.0
    for position in rising:
        column, change = columns[position], changes[position]
        if column == slot:
            cached.diagonals[slot] += change
            added += change
            continue
        unit = float(cached.levels[slot]) * cached.scales[column]
        if slot < len(cached.exact):
            cell = max(np.ceil(cached.exact[slot, column] / unit), float(cells[column]))
        else:
            cell = cells[column] + np.ceil(change / unit)
        if cell > FULL:
            return np.inf
        added += (cell - cells[column]) * unit
        cells[column] = cell
        peaks[column // SPAN] = max(peaks[column // SPAN], cells[column])
    return added
