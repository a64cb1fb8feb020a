"""The top of a list from the cached rows.

Sources without a row are walked. The rows of the others give upper bounds, a chunk of the catalogue
at a time, and only the few items whose bound can reach the list get their exact heat. Slots run
from popular to rare, so what the first chunks score rules out most of the others unread.
"""

import heapq
from typing import Any, NamedTuple

import numpy as np

from heatlink.arrays import Array, inner, uncounted
from heatlink.scoring import selection, walk
from heatlink.scoring.query import Query, Scratch, Sources
from heatlink.scoring.rowcache import bounds
from heatlink.scoring.rowcache.exact import correction_at, split
from heatlink.scoring.rowcache.layout import CHUNK, Cached, Reader
from heatlink.scoring.selection import NO_GRADE, TOP_GRADE, Best, Scaling
from heatlink.scoring.walk import OVER_BUDGET, conductance, row_of

FOUND, CHEAPER_WALKED = -3, -4
MAX_RUN = 16  # chunks bounded at once, so that their sums stay in the processor's cache
CELLS_PER_LINK = 32  # summed in the time that a walk takes to visit one link


class Rowed(NamedTuple):
    """The sources that have rows, as slots."""

    exact: Sources
    loose: Sources
    """Those with only bounds, whose exact heat comes from the graph."""
    are_all: bool
    warmed: Array
    """One number: how many of the loose ones' users have their warmth in the scratch space."""


@inner
def top(reader: Reader | None, query: Query, best: Best, budget: int) -> int:
    """Fill `best`, and return FOUND; or else CHEAPER_WALKED or OVER_BUDGET, with nothing done."""
    if reader is None:
        return CHEAPER_WALKED
    cached, scratch, size = reader.cached, query.scratch, len(query.items.spans)
    if not walk.is_plain(query.formula):
        return CHEAPER_WALKED
    exact, loose, walked = split(cached, query.sources)
    count, costs = len(exact.items) + len(loose.items), cached.costs
    walks = (
        walk.gather(costs.walks, exact.items).sum() + walk.gather(costs.walks, loose.items).sum()
    )
    if not count or min(walks, costs.whole_walk) < costs.query + count * size // CELLS_PER_LINK:
        return CHEAPER_WALKED
    budget -= count * size // CELLS_PER_LINK + 2 * len(cached.correction_slots)
    budget -= 2 * walk.degree_sum(query.items, walk.gather(cached.items, loose.items))
    reached = walk.conduct(query, walked, budget) if len(walked.items) else 0
    if budget < 0 or reached == OVER_BUDGET:
        return OVER_BUDGET
    rowed = Rowed(exact, loose, not len(walked.items), np.zeros(1, np.int64))
    bounds.rule_out(reader, query.eligible.excluded)
    bounds.bound_walked(reader, scratch, size, reached)
    _correct(reader, rowed, scratch.heat)
    _search_chunks(reader, query, rowed, best)
    _clear(reader, rowed, scratch, size)
    walk.cool(scratch, size, reached)
    return FOUND


@uncounted
def _correct(reader: Reader, rowed: Rowed, heat: Array) -> None:
    """Add what the rows lack: their diagonals, and the changes that are not yet folded in. The
    bounds get those in full, and `heat` gets the part that `_row_heat` will miss."""
    cached, marks = reader.cached, reader.marks
    extra, chunk_extra = reader.extra, reader.chunk_extra
    order, exact_rows = cached.items, len(cached.exact)
    for sources in (rowed.exact, rowed.loose):
        for position, slot in enumerate(sources.items):
            marks[slot] = weight = sources.weights[position]
            bounds.add_extra(extra, chunk_extra, slot, weight * cached.diagonals[slot])
    for index in range(len(cached.correction_starts) - 1):
        members, amount, first_unfolded = correction_at(cached, index)
        shared = unfolded = unfolded_exact = 0.0  # the weights of the sources among the members
        for slot in members:
            weight = marks[slot] * (slot >= first_unfolded)
            shared, unfolded = shared + marks[slot], unfolded + weight
            unfolded_exact += weight * (slot < exact_rows)
        for slot in members if shared else members[:0]:
            lacking = shared * (slot >= first_unfolded) if slot < exact_rows else unfolded_exact
            heat[order[slot]] += amount * lacking
            if amount > 0:
                bounds.add_extra(extra, chunk_extra, slot, amount * unfolded)
    for sources in (rowed.exact, rowed.loose):
        for slot in sources.items:
            marks[slot] = 0


@inner
def _search_chunks(reader: Reader, query: Query, rowed: Rowed, best: Best) -> None:
    scaling = Scaling(query.formula.item_exponent, query.formula.trend)
    _order_biases(reader, query, scaling)
    rows = bounds.summands_of(reader.cached.levels, rowed.exact, rowed.loose, query.is_weighted)
    chunks = -(-len(query.items.spans) // CHUNK)
    first, last = 0, min(1 + 4 * len(best) // CHUNK, chunks)
    ceilings = bounds.bound_chunks(reader, rows, last, chunks)
    while first < chunks:
        upper = bounds.bound_slots(reader, rows, first * CHUNK, last * CHUNK)
        _score_run(reader, query, rowed, first * CHUNK, upper, best)
        # The next run is of the chunks in a row that can still reach the list.
        first, floor = last, selection.floor_of(best[0][0], scaling)
        while last < min(first + MAX_RUN, chunks):
            if selection.grade_of(ceilings[last], reader.chunk_biases[last]) >= floor:
                last += 1
            elif first == last:
                first = last = last + 1
            else:
                break


@inner
def _order_biases(reader: Reader, query: Query, scaling: Scaling) -> None:
    """Bring the biases by slot up to date, and with them each chunk's highest."""
    by_item, by_slot = selection.biases_of(query, scaling, 0), reader.biases
    size, order, key = len(by_item), reader.cached.items, reader.biases_key
    seen = selection.patches_seen(key, query, scaling)
    if seen >= 0 and key[4] == reader.cached.stamp:
        for item in query.eligible.patched[seen:]:
            slot = int(np.int64(reader.cached.slots[item]))
            by_slot[slot], chunk = by_item[item], slot // CHUNK
            reader.chunk_biases[chunk] = max(reader.chunk_biases[chunk], by_item[item])
    else:
        key[4] = reader.cached.stamp
        for slot in range(size):
            by_slot[slot] = by_item[order[slot]]
        by_slot[size : size + CHUNK] = NO_GRADE
        for chunk in range(-(-size // CHUNK)):
            reader.chunk_biases[chunk] = selection.highest(by_slot[chunk * CHUNK :][:CHUNK])


@inner
def _score_run(
    reader: Reader, query: Query, rowed: Rowed, start: int, upper: Array, best: Best
) -> None:
    """Score those of the slots from `start` on whose `upper` bounds can reach the list."""
    scaling = Scaling(query.formula.item_exponent, query.formula.trend)
    grades = selection.grade_each(upper, reader.biases[start:][: len(upper)], query.scratch.grades)
    (peaks, low), high = selection.first_band(grades, best, scaling), TOP_GRADE + 1
    floor = selection.floor_of(best[0][0], scaling)
    while low < high:
        band = selection.band_of(grades, peaks, low, high)
        while band and -(band[0] >> 32) >= floor:
            position = heapq.heappop(band) & 0xFFFFFFFF
            slot, item = start + position, reader.cached.items[start + position]
            score = _score(reader.cached, query, rowed, slot, upper[position], best[0][0])
            if score > 0:
                floor = selection.offer(best, item, score, scaling)
        low, high = floor, low


@uncounted
def _score(cached: Cached, query: Query, rowed: Rowed, slot: int, ceiling: Any, least: Any) -> Any:
    """The slot's exact score, or 0 if it is under `least`. Its heat is at most `ceiling`."""
    item, scaling = cached.items[slot], Scaling(query.formula.item_exponent, query.formula.trend)
    degree = np.int64(query.items.spans[item, 1])
    factor = selection.factor_of(degree, query.recent[item], scaling)
    factor *= selection.boost_of(query.eligible.boosts, item)
    if ceiling * factor < least:
        return 0.0
    heat = query.scratch.heat[item] + _row_heat(cached, query, rowed, slot)
    if (heat + 1e-6 * ceiling) * factor < least:  # however it is settled
        return 0.0
    if query.is_weighted:
        by_user = 0 if rowed.are_all and slot < len(cached.exact) else degree
        additions = by_user + 2 * len(cached.correction_starts)
        heat = selection.settled(query, item, heat, 2.0 * ceiling, additions)
    return heat * factor


@uncounted
def _row_heat(cached: Cached, query: Query, rowed: Rowed, slot: Any) -> float:
    """A slot's heat from the sources with rows. C is symmetric, so either side's row serves."""
    exact, loose, warmth, heat = rowed.exact, rowed.loose, query.scratch.warmth, 0.0
    if slot < len(cached.exact):
        row = cached.exact[slot]
        for position in range(len(exact.items)):
            heat += exact.weights[position] * row[exact.items[position]]
        for position in range(len(loose.items)):
            heat += loose.weights[position] * row[loose.items[position]]
        return heat
    for position in range(len(exact.items)):
        heat += exact.weights[position] * cached.exact[exact.items[position], slot]
    if len(loose.items):
        if not rowed.warmed[0]:
            rowed.warmed[0] = _warm_up(query, cached.items, loose)
        for user in row_of(query.items, cached.items[slot]):
            heat += warmth[user]
    return heat


@uncounted
def _warm_up(query: Query, order: Array, loose: Sources) -> Any:
    """The first half of a walk from the loose sources. Returns how many users it warmed."""
    warmth, warm, count = query.scratch.warmth, query.scratch.warm_users, np.uint64(0)
    for position in range(len(loose.items)):
        weight = loose.weights[position]
        for user in row_of(query.items, order[loose.items[position]]):
            warm[count] = user
            count += np.uint64(warmth[user] == 0)
            warmth[user] += weight
    for user in warm[:count]:
        warmth[user] *= conductance(query.users.spans[user, 1])
    return count


@uncounted
def _clear(reader: Reader, rowed: Rowed, scratch: Scratch, size: int) -> None:
    heat, warmth, order = scratch.heat, scratch.warmth, reader.cached.items
    for user in scratch.warm_users[: rowed.warmed[0]]:
        warmth[user] = 0
    for slot in reader.cached.correction_slots:
        heat[order[slot]] = 0
    for chunk in range(-(-size // CHUNK)):
        if reader.chunk_extra[chunk]:
            reader.extra[chunk * CHUNK : (chunk + 1) * CHUNK] = 0
            reader.chunk_extra[chunk] = 0
