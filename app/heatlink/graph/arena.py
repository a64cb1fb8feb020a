"""The kernels that write `rows.Rows`.

`room` is how many cells each row may fill, and `used` is where the arena's free part begins. No
reader has seen the cells from `unseen` on, so the rows that lie there may be reordered.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from heatlink.arrays import Array, inlined, kernel, uncounted

if TYPE_CHECKING:
    from heatlink.graph.rows import Rows


class Batch(NamedTuple):
    """Links as one side sees them, in columns of uint32."""

    nodes: Array
    neighbours: Array
    seconds: Array


@inlined
def _order_key(second: Any, neighbour: Any) -> Any:
    return np.uint64(second) << np.uint64(32) | np.uint64(neighbour)


@inlined
def _key_at(rows: Rows, cell: Any) -> Any:
    return _order_key(rows.seconds[cell], rows.cells[cell])


@inlined
def _is_late(rows: Rows, links: Batch, link: int) -> Any:
    """Whether a link belongs before the last one of its row."""
    start, degree = rows.spans[links.nodes[link], 0], rows.spans[links.nodes[link], 1]
    key = _order_key(links.seconds[link], links.neighbours[link])
    return degree > 0 and key < _key_at(rows, np.int64(start) + degree - 1)


@uncounted
def _copy_values(source: Array, target: Array) -> None:
    for position in range(len(source)):
        target[position] = source[position]


@uncounted
def _copy_cells(source: Rows, start: Any, stop: Any, target: Rows, to: Any) -> None:
    _copy_values(source.cells[start:stop], target.cells[to:])
    _copy_values(source.seconds[start:stop], target.seconds[to:])


@kernel
def count(nodes: Array, size: int) -> Array:
    """`np.bincount` without its 64-bit copy of the input."""
    degrees = np.zeros(size, np.uint32)
    for node in nodes:
        degrees[node] += 1
    return degrees


@kernel
def copy_rows(source: Rows, target: Rows) -> None:
    for node in range(len(source.spans)):
        start, degree = np.int64(source.spans[node, 0]), source.spans[node, 1]
        _copy_cells(source, start, start + degree, target, np.int64(target.spans[node, 0]))
        target.spans[node, 1] = degree


@kernel
def cells_moved_by(rows: Rows, links: Batch) -> int:
    """The size of the rows that would get a late link."""
    is_moved, total = np.zeros(len(rows.spans), np.bool_), 0
    for link, node in enumerate(links.nodes):
        if node < len(is_moved) and not is_moved[node] and _is_late(rows, links, link):
            is_moved[node], total = True, total + rows.spans[node, 1]
    return total


@kernel
def append(rows: Rows, room: Array, used: int, unseen: int, links: Batch) -> tuple[int, int]:
    """Put each link at its row's end; a row that gets a late one is then unseen, and out of order.

    Returns how many links fitted in the arena, and the new `used`.
    """
    spans = rows.spans
    for link, node in enumerate(links.nodes):
        start, degree = np.int64(spans[node, 0]), np.int64(spans[node, 1])
        is_full = degree == room[node]
        if is_full or (start < unseen and _is_late(rows, links, link)):
            wanted = degree + (degree // 2 if is_full else degree // 16) + 2
            if used + wanted > len(rows.cells):
                return link, used
            _copy_cells(rows, start, start + degree, rows, used)
            start = np.int64(used)
            spans[node, 0], room[node] = start, wanted
            used += int(wanted)
        rows.cells[start + degree] = links.neighbours[link]
        rows.seconds[start + degree] = links.seconds[link]
        spans[node, 1] = degree + 1
    return len(links.nodes), used


@kernel
def put_in_order(rows: Rows, nodes: Array, unseen: int) -> None:
    """Sort what follows each unseen row's ordered start, and merge the two from their ends."""
    cells, seconds = rows.cells, rows.seconds
    for node in nodes:
        start = np.int64(rows.spans[node, 0])
        kept, stop = start + 1, start + rows.spans[node, 1]
        while start >= unseen and kept < stop and _key_at(rows, kept - 1) < _key_at(rows, kept):
            kept += 1
        if start < unseen or kept >= stop:
            continue
        late = np.empty(stop - kept, np.uint64)
        for position in range(len(late)):
            late[position] = _key_at(rows, kept + position)
        late.sort()
        for key in late[::-1]:
            while kept > start and _key_at(rows, kept - 1) > key:
                kept, stop = kept - 1, stop - 1
                cells[stop], seconds[stop] = cells[kept], seconds[kept]
            stop -= 1
            cells[stop], seconds[stop] = np.uint32(key), np.uint32(key >> np.uint64(32))


@kernel
def remove(rows: Rows, room: Array, used: int, pairs: Array) -> tuple[int, int]:
    """Remove sorted `node << 32 | neighbour` pairs. Returns as `append` does."""
    first = 0
    while first < len(pairs):
        node = pairs[first] >> 32
        gone = pairs[first : first + np.searchsorted(pairs[first:], (node + 1) << 32)]
        start, degree = np.int64(rows.spans[node, 0]), np.int64(rows.spans[node, 1])
        if used + degree > len(rows.cells):
            return first, used
        lowest, spread = np.uint32(gone[0]), np.uint32(gone[-1] - gone[0])
        uncopied, removed = start, 0  # the cells between two that go are copied as one run
        for position, neighbour in enumerate(rows.cells[start : start + degree]):
            if np.uint32(neighbour - lowest) <= spread:
                pair = node << 32 | np.int64(neighbour)
                if gone[np.searchsorted(gone, pair)] == pair:
                    to = used + uncopied - start - removed
                    _copy_cells(rows, uncopied, start + position, rows, to)
                    uncopied, removed = start + position + 1, removed + 1
                    if removed == len(gone):
                        break
        _copy_cells(rows, uncopied, start + degree, rows, used + uncopied - start - removed)
        rows.spans[node, 0], rows.spans[node, 1], room[node] = used, degree - removed, degree
        used, first = used + int(degree), first + len(gone)
    return first, used
