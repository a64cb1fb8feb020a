"""What a query reads from the cached rows: upper bounds for many items, exact heat for a few."""

from typing import Any, NamedTuple

import numpy as np

from heatlink.arrays import Array, kernel, uncounted
from heatlink.diffusion.intrinsics import bitcast, prefetch
from heatlink.diffusion.layout import CHUNK, SPAN, Cached, Scratch
from heatlink.diffusion.walk import EVERY_ITEM, conductance, row_of
from heatlink.graph.rows import Rows

# Covers float32 rounding, over as many corrections as a cache can have.
MARGIN = 1.002
MAX_BYTE_SUMMANDS = 256  # their sum fits in 16 bits
# What `Scratch.marks` holds at a source that has a row.
EXACT, LOOSE = 1, 2


class Sources(NamedTuple):
    """The slots of the source items that have rows."""

    slots: Array
    """Those of one level lie together."""
    exact: Array
    loose: Array
    """Those with bounds only."""
    warmed: Array
    """One number: how many users of the loose ones `Scratch.warm` lists."""


@kernel
def split(cached: Cached, sources: Array) -> tuple[Sources, Array]:
    """The sources that have rows, and the items that must be walked."""
    count, slots, levels = len(sources), cached.slots, cached.levels
    rowed, exact, loose, walked = np.empty((4, count), np.uint32)
    exponents, starts = np.empty(count, np.uint8), np.zeros(257, np.int32)
    held = found = 0
    for position, item in enumerate(sources):
        slot = slots[item] if item < len(slots) else np.uint32(len(levels))
        exponent = bitcast(levels[slot]) >> 23 if slot < len(levels) else 0
        if exponent:
            exact[held], loose[found - held], rowed[found] = slot, slot, slot
            exponents[found] = exponent
            starts[exponent + 1] += 1
            held += 1 if slot < len(cached.exact) else 0
            found += 1
        else:
            walked[position - found] = item
    for exponent in range(256):
        starts[exponent + 1] += starts[exponent]
    by_level = np.empty(found, np.uint32)
    for position in range(found):
        by_level[starts[exponents[position]]] = rowed[position]
        starts[exponents[position]] += 1
    own = Sources(by_level, exact[:held], loose[: found - held], np.zeros(1, np.int64))
    return own, walked[: count - found]


@uncounted
def _add_bytes(
    words: Array, slots: Array, first: int, last: int, start: int, both: Array, high: Array
) -> None:
    """Sum rows two cells at a time. `both` gets the whole words, and `high` their high cells."""
    zeros, stride = np.uint32(len(words) - 1), words.shape[1]
    for place in range(first, last, 4):
        for ahead in slots[place + 4 : place + 8]:
            for line in range(0, min(len(both), CHUNK // 2), 32):
                prefetch(words, np.int64(ahead) * stride + start + line)
        p = words[slots[place], start:]
        q = words[slots[place + 1] if place + 1 < last else zeros, start:]
        r = words[slots[place + 2] if place + 2 < last else zeros, start:]
        t = words[slots[place + 3] if place + 3 < last else zeros, start:]
        for j in range(len(both)):
            both[j] = np.uint16(both[j] + p[j] + q[j] + r[j] + t[j])
            high[j] = np.uint16(high[j] + (p[j] >> 8) + (q[j] >> 8) + (r[j] >> 8) + (t[j] >> 8))


@kernel
def _sum_rows(cells: Array, levels: Array, slots: Array, start: int, stop: int) -> Array:
    """Σ level × cell for the columns from `start` to `stop`: the even ones, then the odd ones."""
    words, size = cells.view(np.uint16), (stop - start) // 2
    sums, counts = np.zeros((2, size), np.float32), np.zeros((2, size), np.uint16)
    even, odd, both, high = sums[0], sums[1], counts[0], counts[1]
    first = 0
    while first < len(slots):
        level, last = levels[slots[first]], first + 1
        while last < min(first + MAX_BYTE_SUMMANDS, len(slots)) and levels[slots[last]] == level:
            last += 1
        _add_bytes(words, slots, first, last, start // 2, both, high)
        for j in range(size):
            even[j] += level * np.float32(np.uint16(both[j] - (high[j] << 8)))
            odd[j] += level * np.float32(high[j])
            both[j], high[j] = 0, 0
        first = last
    return sums


@kernel
def bound_slots(cached: Cached, own: Sources, s: Scratch, start: int, stop: int) -> Array:
    """An upper bound on the heat of each slot from `start` to `stop`."""
    sums = _sum_rows(cached.cells, cached.levels, own.slots, start, stop)
    even, odd, bounds = sums[0], sums[1], np.empty(stop - start, np.float32)
    for j in range(len(even)):
        bounds[2 * j], bounds[2 * j + 1] = even[j], odd[j]
    scales, extra = cached.scales[start:stop], s.extra[start:stop]
    for j in range(len(bounds)):
        bounds[j] = (bounds[j] * scales[j] + extra[j]) * np.float32(MARGIN)
    return bounds


@kernel
def bound_chunks(cached: Cached, own: Sources, s: Scratch, first: int, last: int) -> Array:
    """An upper bound on the heat of any slot in each chunk from `first` to `last`."""
    each = CHUNK // SPAN
    sums = _sum_rows(cached.peaks, cached.levels, own.slots, first * each, last * each)
    even, odd, bounds = sums[0], sums[1], np.zeros(last, np.float32)
    for chunk in range(first, last):
        peak = np.float32(0)
        for j in range((chunk - first) * each // 2, (chunk + 1 - first) * each // 2):
            peak = max(peak, max(even[j], odd[j]))
        bounds[chunk] = (peak * cached.chunk_scales[chunk] + s.chunk_extra[chunk]) * MARGIN
    return bounds


@uncounted
def add_extra(extra: Array, chunk_extra: Array, slot: Any, amount: Any) -> None:
    """Add to a slot's bound what the rows do not hold. Any call marks the chunk as used."""
    extra[slot] += np.float32(amount)
    chunk = slot // np.uint32(CHUNK)
    chunk_extra[chunk] = max(chunk_extra[chunk], max(extra[slot], np.float32(1e-35)))


@kernel
def bound_walked(cached: Cached, s: Scratch, size: int, reached: int) -> None:
    """Add to `s.extra` the heat that was walked."""
    heat, extra, chunk_extra, slots = s.heat, s.extra, s.chunk_extra, cached.slots
    for item in s.reached[: max(reached, 0)]:
        add_extra(extra, chunk_extra, slots[item], heat[item])
    for start in range(0, size if reached == EVERY_ITEM else 0, CHUNK):
        order, part = cached.items[start : min(start + CHUNK, size)], extra[start:]
        for j in range(len(order)):
            part[j] += np.float32(heat[order[j]])
        bits, peak = part.view(np.int32), np.int32(0)  # in the order of the floats, and faster
        for j in range(len(order)):
            peak = max(peak, bits[j])
        chunk_extra[start // CHUNK] += bitcast(np.int32(peak))


@kernel
def term_of(cached: Cached, term: int) -> tuple[Array, float, int]:
    """The slots between any two of which C lacks a weight, that weight, and the first such row."""
    slots = cached.term_slots[cached.term_starts[term] : cached.term_starts[term + 1]]
    weight = conductance(max(len(slots), 1))
    return slots, weight if term % 2 else -weight, cached.first_slots[term // 2]


@kernel
def correct(cached: Cached, own: Sources, s: Scratch) -> None:
    """Add the changes that are not yet folded in: to `s.heat` as far as `row_heat` will lack them,
    and to `s.extra` in full."""
    marks, heat, extra, chunk_extra = s.marks, s.heat, s.extra, s.chunk_extra
    order, exact_rows = cached.items, len(cached.exact)
    for slot in own.slots:
        marks[slot] = EXACT if slot < exact_rows else LOOSE
    for term in range(len(cached.term_starts) - 1):
        members, weight, first = term_of(cached, term)
        shared = unfolded = unfolded_exact = 0
        for slot in members:
            shared += marks[slot] != 0
            unfolded += (marks[slot] != 0) & (slot >= first)
            unfolded_exact += (marks[slot] == EXACT) & (slot >= first)
        for slot in members if shared else members[:0]:
            lacking = shared * (slot >= first) if slot < exact_rows else unfolded_exact
            heat[order[slot]] += weight * lacking
            if weight > 0:
                add_extra(extra, chunk_extra, slot, weight * unfolded)
    for slot in own.slots:
        marks[slot] = 0


@uncounted
def row_heat(
    users: Rows, items: Rows, cached: Cached, own: Sources, s: Scratch, slot: Any
) -> float:
    """The exact heat that the sources with rows give a slot. C is symmetric, so either row
    serves."""
    exact, warmth, heat = cached.exact, s.warmth, 0.0
    if slot < len(exact):
        row = exact[slot]
        for source in own.slots:
            heat += row[source]
        return heat
    for source in own.exact:
        heat += exact[source, slot]
    if len(own.loose):
        if not own.warmed[0]:
            _warm_up(users, items, cached.items, own, warmth, s.warm)
        for user in row_of(items, cached.items[slot]):
            heat += warmth[user]
    return heat


@uncounted
def _warm_up(
    users: Rows, items: Rows, order: Array, own: Sources, warmth: Array, warm: Array
) -> None:
    count = np.uint64(0)
    for source in own.loose:
        for user in row_of(items, order[source]):
            warm[count] = user
            count += np.uint64(warmth[user] == 0)
            warmth[user] += 1
    for user in warm[:count]:
        warmth[user] *= conductance(users.spans[user, 1])
    own.warmed[0] = count


@kernel
def clear(cached: Cached, own: Sources, s: Scratch, size: int) -> None:
    heat, warmth, order = s.heat, s.warmth, cached.items
    for user in s.warm[: own.warmed[0]]:
        warmth[user] = 0
    for slot in cached.term_slots:
        heat[order[slot]] = 0
    for chunk in range(-(-size // CHUNK)):
        if s.chunk_extra[chunk]:
            s.extra[chunk * CHUNK : (chunk + 1) * CHUNK] = 0
            s.chunk_extra[chunk] = 0


@kernel
def add_exact_rows(cached: Cached, slots: Array, size: int, heat: Array) -> None:
    total, order = np.zeros(size), cached.items
    for slot in slots:
        row = cached.exact[slot]
        for column in range(size):
            total[column] += row[column]
    for column in range(size):
        heat[order[column]] += total[column]
