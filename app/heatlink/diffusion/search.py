"""From source items to the exact top of the list: `reference.py`, tuned.

Sources without a cached row are walked. The rows of the others give upper bounds, a chunk of the
catalogue at a time, and only the few items whose bound can reach the list are scored.
"""

import heapq
from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array, kernel
from heatlink.diffusion import bounds, ranks, walk
from heatlink.diffusion.bounds import Sources
from heatlink.diffusion.family import DIFFUSION, Formula, uses_rows
from heatlink.diffusion.intrinsics import borrowed
from heatlink.diffusion.layout import CHUNK, Cached, Candidates, Scratch, Weights
from heatlink.diffusion.ranks import TOP_RANK, Best
from heatlink.diffusion.walk import OVER_BUDGET
from heatlink.graph.rows import Rows

MAX_RUN = 16  # chunks bounded at once, so that their sums stay in the processor's cache
CELLS_PER_LINK = 32  # summed in the time that a walk takes to visit one link


class Query(NamedTuple):
    """A list in the making, once its walk has left heat in `s`."""

    users: Rows
    items: Rows
    recent: Array
    cached: Cached
    own: Sources
    f: Formula
    among: Candidates
    s: Scratch
    reached: int


@kernel
def _is_cheaper_walked(cached: Cached, slots: Array, size: int) -> bool:
    walked = min(walk.gather(cached.costs.walks, slots).sum(), cached.costs.whole_walk)
    return bool(walked < cached.costs.query + len(slots) * size // CELLS_PER_LINK)


@kernel
def top(
    users: Rows,
    items: Rows,
    recent: Array,
    cached: Cached,
    sources: Array,
    f: Formula,
    among: Candidates,
    count: int,
    s: Scratch,
    budget: int,
) -> tuple[Array, Array, bool]:
    """The `count` best items with a positive score, ties by key, and whether `budget` sufficed.

    The budget counts links visited. `sources` are distinct; for `popular`, any are the only items
    to rank.
    """
    users, items, recent, cached, among, s = borrowed((users, items, recent, cached, among, s))
    size = len(items.spans)
    own, walked = bounds.split(cached, sources if uses_rows(f) else sources[:0])
    if len(own.slots) and _is_cheaper_walked(cached, own.slots, size):
        own, walked = bounds.split(cached, sources[:0])
    budget -= count * (len(sources) + 100)
    if len(own.slots):
        budget -= len(own.slots) * size // CELLS_PER_LINK + 2 * len(cached.term_slots)
        budget -= 2 * walk.degree_sum(items, walk.gather(cached.items, own.loose))
    if f.kind == DIFFUSION:
        reached = walk.conduct(users, items, walked if len(own.slots) else sources, f, s, budget)
    else:
        reached = walk.popularity(items, recent, sources, f, s, budget)
    if reached == OVER_BUDGET:
        return sources[:0].copy(), np.empty(0), False
    best = [(0.0, 0)] * max(min(count, size), 1)
    query = Query(users, items, recent, cached, own, f, among, s, reached)
    if len(own.slots):
        _search_rows(query, best)
    else:
        search_walked(query, s.by_item, best)
    walk.cool(s, size, reached)
    keys, scores = ranks.drain(best)
    return keys, scores, True


@kernel
def search_walked(query: Query, kept: Weights, best: Best) -> None:
    """For a query whose heat is complete."""
    _, items, recent, _, _, f, among, s, reached = query
    for item in among.excluded:
        s.heat[item] = 0
    ranked = ranks.rank_reached(items, recent, among, f, s, kept, reached)
    nodes, no_bounds = s.reached[: max(reached, 0)], s.extra[:0]
    _score(query, ranked, nodes, no_bounds, best)


@kernel
def _search_rows(query: Query, best: Best) -> None:
    """The most popular items come first. What they score then rules out whole chunks."""
    _, items, recent, cached, own, f, among, s, reached = query
    size, extra, chunk_extra = len(items.spans), s.extra, s.chunk_extra
    ranks.weigh_slots(items, recent, among, f, cached, s)
    for item in among.excluded:
        bounds.add_extra(extra, chunk_extra, cached.slots[item], -np.inf)
    for slot in own.slots:
        bounds.add_extra(extra, chunk_extra, slot, cached.diagonals[slot])
    bounds.bound_walked(cached, s, size, reached)
    bounds.correct(cached, own, s)
    chunks = -(-size // CHUNK)
    first, last = 0, min(1 + 4 * len(best) // CHUNK, chunks)
    ceilings = bounds.bound_chunks(cached, own, s, last, chunks)
    while first < chunks:
        start, stop = first * CHUNK, last * CHUNK
        upper = bounds.bound_slots(cached, own, s, start, stop)
        ranked = ranks.rank_each(upper, s.by_slot.values[start:stop], s.ranks)
        _score(query, ranked, cached.items[start:], upper, best)
        first = last
        floor = ranks.floor_of(best[0][0], f)
        while last < min(first + MAX_RUN, chunks):
            if ranks.rank_of(ceilings[last], s.chunk_weights[last]) >= floor:
                last += 1
            elif first == last:
                first = last = last + 1
            else:
                break
    bounds.clear(cached, own, s, size)


@kernel
def _score(query: Query, ranked: Array, nodes: Array, upper: Array, best: Best) -> None:
    """Score items in order of rank until no other can enter `best`.

    `nodes` names the ranked items, unless they are all. Without `upper`, `s.heat` is complete.
    """
    users, items, recent, cached, own, f, _, s, _ = query
    peaks, floor = ranks.block_peaks(ranked), ranks.floor_of(best[0][0], f)
    low = floor if best[0][0] else ranks.likely_floor(ranked, peaks, len(best))
    high = TOP_RANK + 1
    while low < high:
        band = ranks.band(ranked, peaks, low, high)
        while band and -(band[0] >> 32) >= floor:
            position = heapq.heappop(band) & 0xFFFFFFFF
            item = nodes[position] if len(nodes) else np.uint32(position)
            heat, factor = s.heat[item], ranks.factor_of(items.spans[item, 1], recent[item], f)
            if len(upper):
                if upper[position] * factor < best[0][0]:
                    continue
                heat += bounds.row_heat(users, items, cached, own, s, cached.slots[item])
            entry = (heat * factor, -int(np.int64(item)))
            if entry[0] > 0 and entry > best[0]:
                heapq.heapreplace(best, entry)
                floor = ranks.floor_of(best[0][0], f)
        low, high = floor, low
