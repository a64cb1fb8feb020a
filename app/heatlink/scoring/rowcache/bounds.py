"""Upper bounds on the heat of many items, from sums of the sources' one-byte rows."""

from typing import Any, NamedTuple

import numpy as np

from heatlink.arrays import Array, inner, uncounted
from heatlink.scoring.intrinsics import bitcast, prefetch
from heatlink.scoring.query import Scratch, Sources
from heatlink.scoring.rowcache.layout import CHUNK, SPAN, Reader
from heatlink.scoring.walk import EVERY_ITEM

# Covers float32 rounding, over as many corrections as a cache can have.
MARGIN = 1.002
MAX_MULTIPLES = 256  # so many bytes add up within 16 bits
AHEAD = 12  # rows that are being fetched while one is summed
WEIGHT_BITS = 3  # a bound takes each source's weight to this many bits, rounded up


class Summands(NamedTuple):
    """Rows to add up in small integers. Each counts `multiple × unit` times, which is at least its
    level times its source's weight. Those of one unit lie together."""

    slots: Array
    multiples: Array
    units: Array


@inner
def summands_of(levels: Array, exact: Sources, loose: Sources, is_weighted: bool) -> Summands:
    """A counting sort by the binary exponent of level × weight."""
    count, kept_bits = len(exact.items) + len(loose.items), WEIGHT_BITS if is_weighted else 0
    slots, bits = np.empty(count, np.uint32), np.empty(count, np.int32)
    starts, found = np.zeros(257, np.int32), 0
    for given, weights in (exact, loose):
        for position, slot in enumerate(given):
            amount = np.float32(max(levels[slot] * weights[position], 1e-35))
            slots[found], bits[found] = slot, bitcast(amount)
            starts[(bits[found] >> 23) + 1] += 1
            found += 1
    for exponent in range(256):
        starts[exponent + 1] += starts[exponent]
    rows = Summands(np.empty_like(slots), np.empty(count, np.uint16), np.empty(count, np.float32))
    ordered, multiples, units = rows
    for position in range(count):
        exponent, mantissa = bits[position] >> 23, bits[position] & 0x7FFFFF | 0x800000
        place, starts[exponent] = starts[exponent], starts[exponent] + 1
        ordered[place], multiples[place] = slots[position], -(-mantissa >> 23 - kept_bits)
        units[place] = bitcast(np.int32(exponent - kept_bits << 23))
    return rows


@uncounted
def _add_bytes(
    words: Array, rows: Summands, first: int, last: int, start: int, sums: Array
) -> None:
    """Sum rows two cells at a time. `sums` gets the whole words, and then their high cells."""
    slots, multiples, both, high = rows.slots, rows.multiples, sums[0], sums[1]
    zeros, stride = np.uint32(len(words) - 1), words.shape[1]
    for place in range(first, last, 4):
        for ahead in slots[place + AHEAD if place else 0 : place + AHEAD + min(last - place, 4)]:
            for line in range(0, min(len(both), CHUNK), 32):
                prefetch(words, np.int64(ahead) * stride + start + line)
        p = words[slots[place], start:]
        q = words[slots[place + 1] if place + 1 < last else zeros, start:]
        r = words[slots[place + 2] if place + 2 < last else zeros, start:]
        t = words[slots[place + 3] if place + 3 < last else zeros, start:]
        a, b = multiples[place], multiples[min(place + 1, last - 1)]
        c, d = multiples[min(place + 2, last - 1)], multiples[min(place + 3, last - 1)]
        for j in range(len(both)):
            both[j] = np.uint16(both[j] + a * p[j] + b * q[j] + c * r[j] + d * t[j])
            upper = a * (p[j] >> 8) + b * (q[j] >> 8) + c * (r[j] >> 8) + d * (t[j] >> 8)
            high[j] = np.uint16(high[j] + upper)


@inner
def _sum_rows(cells: Array, rows: Summands, start: int, stop: int) -> Array:
    """The sums for the columns from `start` to `stop`: the even ones, then the odd ones."""
    words, size = cells.view(np.uint16), (stop - start) // 2
    sums, counts = np.zeros((2, size), np.float32), np.zeros((2, size), np.uint16)
    even, odd, both, high = sums[0], sums[1], counts[0], counts[1]
    (_, multiples, units), first = rows, 0
    while first < len(units):
        unit, last, room = units[first], first, MAX_MULTIPLES
        while last < len(units) and units[last] == unit and multiples[last] <= room:
            room -= np.int64(multiples[last])  # type: ignore[assignment]
            last += 1
        _add_bytes(words, rows, first, last, start // 2, counts)
        for j in range(size):
            even[j] += unit * np.float32(np.uint16(both[j] - (high[j] << 8)))
            odd[j] += unit * np.float32(high[j])
            both[j], high[j] = 0, 0
        first = last
    return sums


@inner
def bound_slots(reader: Reader, rows: Summands, start: int, stop: int) -> Array:
    """An upper bound on the heat of each slot from `start` to `stop`."""
    sums = _sum_rows(reader.cached.cells, rows, start, stop)
    even, odd, bounds = sums[0], sums[1], np.empty(stop - start, np.float32)
    for j in range(len(even)):
        bounds[2 * j], bounds[2 * j + 1] = even[j], odd[j]
    scales, extra = reader.cached.scales[start:stop], reader.extra[start:stop]
    for j in range(len(bounds)):
        bounds[j] = (bounds[j] * scales[j] + extra[j]) * np.float32(MARGIN)
    return bounds


@inner
def bound_chunks(reader: Reader, rows: Summands, first: int, last: int) -> Array:
    """An upper bound on the heat of any slot in each chunk from `first` to `last`."""
    cached, each = reader.cached, CHUNK // SPAN
    sums = _sum_rows(cached.peaks, rows, first * each, last * each)
    even, odd, bounds = sums[0], sums[1], np.zeros(last, np.float32)
    for chunk in range(first, last):
        peak = np.float32(0)
        for j in range((chunk - first) * each // 2, (chunk + 1 - first) * each // 2):
            peak = max(peak, max(even[j], odd[j]))
        bounds[chunk] = (peak * cached.chunk_scales[chunk] + reader.chunk_extra[chunk]) * MARGIN
    return bounds


@uncounted
def add_extra(extra: Array, chunk_extra: Array, slot: Any, amount: Any) -> None:
    """Add to a slot's bound what the rows do not hold. Any call marks the chunk as used."""
    extra[slot] += np.float32(amount)
    chunk = slot // np.uint32(CHUNK)
    chunk_extra[chunk] = max(chunk_extra[chunk], max(extra[slot], np.float32(1e-35)))


@uncounted
def rule_out(reader: Reader, items: Array) -> None:
    for item in items:
        add_extra(reader.extra, reader.chunk_extra, reader.cached.slots[item], -np.inf)


@uncounted
def bound_walked(reader: Reader, scratch: Scratch, size: int, reached: int) -> None:
    """Add to the bounds the heat from the sources that were walked."""
    heat, extra, chunk_extra = scratch.heat, reader.extra, reader.chunk_extra
    slots = reader.cached.slots
    for item in scratch.reached_items[: max(reached, 0)]:
        add_extra(extra, chunk_extra, slots[item], heat[item])
    for start in range(0, size if reached == EVERY_ITEM else 0, CHUNK):
        order, part = reader.cached.items[start : min(start + CHUNK, size)], extra[start:]
        for j in range(len(order)):
            part[j] += np.float32(heat[order[j]])
        bits, peak = part.view(np.int32), np.int32(0)  # in the order of the floats, and faster
        for j in range(len(order)):
            peak = max(peak, bits[j])
        chunk_extra[start // CHUNK] += bitcast(np.int32(peak))
