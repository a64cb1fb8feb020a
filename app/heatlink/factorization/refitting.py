"""Kernels that shrink an exact cover under limits, by taking a few rows out and fitting them back.

A factor has a `span`, the columns that its rows need of it, and a `reach`, the columns that all its
rows allow. A row that allows the span may join, and then gets whatever lies in the reach.
"""

from typing import Any, NamedTuple

import numpy as np

from heatlink.arrays import Array, inner, kernel
from heatlink.factorization.chance import any_member, below, uniform
from heatlink.factorization.words import (
    ONE,
    copy_bits,
    flip,
    has,
    lowest,
    members_of,
    popcount,
    size_of,
)

TRIES = 6  # at covering a row with the factors that there are
MAX_TAKEN = 40  # rows at a time
TEMPERATURE = 0.15  # in factors


class Problem(NamedTuple):
    ones: Array
    allowed: Array
    """Of the distinct rows."""
    factors_per_row: int
    columns_per_factor: int
    fixed: int
    """So many of the first factors keep their spans, and cost nothing."""


class Cover(NamedTuple):
    """A factor with an empty span is a free place."""

    spans: Array
    reaches: Array
    members: Array
    """By factor, its rows."""
    held: Array
    """By row, its factors."""


@inner
def _flip(cover: Cover, factor: Any, row: Any) -> None:
    flip(cover.members[factor], row)
    flip(cover.held[row], factor)


@inner
def _offer(problem: Problem, cover: Cover, factor: int, left: Array, take: bool) -> int:
    """How many of the `left` columns a factor can give. With `take`, they move into its span."""
    span, reach = cover.spans[factor], cover.reaches[factor]
    room, gain = problem.columns_per_factor - size_of(span), 0
    for place in range(len(left)):
        extra = left[place] & reach[place] & ~span[place]
        while popcount(extra) > room:
            extra &= extra - ONE
        room, gain = room - popcount(extra), gain + popcount(extra | (left[place] & span[place]))
        if take:
            span[place] |= extra
            left[place] &= ~span[place]
    return gain


@inner
def _pick(
    problem: Problem, cover: Cover, row: int, options: Array, picks: Array, rng: Array
) -> int:
    """Fill `picks` with the factors after which the fewest new ones are needed; count them."""
    most, width = problem.factors_per_row, problem.columns_per_factor
    trial, left, span = np.empty_like(picks), problem.ones[row].copy(), cover.spans[0].copy()
    best, least = 0, -(-size_of(left) // width) + uniform(rng)
    for attempt in range(min(TRIES, len(options))):
        copy_bits(problem.ones[row], left)
        for count in range(1, min(most, len(options)) + 1):
            chosen, highest = -1, 0.0
            for factor in options:
                gain = _offer(problem, cover, factor, left, False) * (
                    1 + attempt * uniform(rng) / 3
                )
                if gain > highest and factor not in trial[: count - 1]:
                    chosen, highest = factor, gain
            if chosen < 0:
                break
            copy_bits(cover.spans[chosen], span)
            _offer(problem, cover, chosen, left, True)
            copy_bits(span, cover.spans[chosen])
            trial[count - 1], new = chosen, -(-size_of(left) // width)
            cost = new + uniform(rng) / count
            if count + new <= most and cost < least:
                best, least = count, cost
                copy_bits(trial[:count], picks)
        if least < 1:
            break
    return best


@inner
def _fit(problem: Problem, cover: Cover, row: Any, touched: Array, rng: Array) -> bool:
    """Cover a row that has no factors. False if there is no free place for a new one."""
    ones, allowed = problem.ones[row], problem.allowed[row]
    options, count = np.empty(len(cover.spans), np.int64), 0
    for factor in range(len(cover.spans)):
        is_met = False
        for place in range(len(ones)):
            if cover.spans[factor, place] & ~allowed[place]:
                is_met = False
                break
            is_met |= cover.reaches[factor, place] & ones[place] != 0
        options[count], count = factor, count + is_met
    picks, left = np.empty(count, np.int64), ones.copy()
    for factor in picks[: _pick(problem, cover, row, options[:count], picks, rng)]:
        _offer(problem, cover, factor, left, True)
        for place in range(len(left)):
            cover.reaches[factor, place] &= allowed[place]
        _flip(cover, factor, row)
        touched[factor] = True
    for factor in range(problem.fixed, len(cover.spans) if left.any() else 0):
        if not size_of(cover.spans[factor]):
            copy_bits(allowed, cover.reaches[factor])
            _offer(problem, cover, factor, left, True)
            _flip(cover, factor, row)
            touched[factor] = True
            if not size_of(left):
                break
    return not size_of(left)


@inner
def _loosen(problem: Problem, cover: Cover, factor: Any, rows: Array, changed: Array) -> None:
    """Cut a factor's span to what its rows get from no other, and drop rows that need none."""
    span, reach, need = cover.spans[factor], cover.reaches[factor], cover.spans[factor].copy()
    needed = np.zeros_like(span)
    is_fixed = factor < problem.fixed
    if not is_fixed:
        reach[:] = ~np.uint64(0)
    for row in members_of(cover.members[factor], rows):
        for place in range(len(span)):
            need[place] = span[place] & problem.ones[row, place]
        for block, word in enumerate(cover.held[row]):
            while word:
                other, word = 64 * block + lowest(word), word & (word - ONE)
                for place in range(len(span) if other != factor else 0):
                    need[place] &= ~cover.spans[other, place]
        is_needed = size_of(need) > 0
        if not is_needed:
            _flip(cover, factor, row)
            changed[row] = True
        for place in range(len(span) if is_needed else 0):
            needed[place] |= need[place]
            reach[place] &= problem.allowed[row, place]
    if not is_fixed:
        copy_bits(needed, span)
        reach *= np.uint64(size_of(span) > 0)


@inner
def _loosen_all(problem: Problem, cover: Cover, touched: Array, changed: Array, rng: Array) -> None:
    rows, factors = np.empty(len(problem.ones), np.int64), np.flatnonzero(touched)
    _shuffle(factors, rng)
    for factor in factors:
        _loosen(problem, cover, factor, rows, changed)


@inner
def _shuffle(values: Array, rng: Array) -> None:
    for place in range(1, len(values)):
        other = below(rng, place + 1)
        values[place], values[other] = values[other], values[place]


@inner
def _release(cover: Cover, row: Any, touched: Array, factors: Array) -> None:
    for factor in members_of(cover.held[row], factors):
        _flip(cover, factor, row)
        touched[factor] = True


@kernel
def build(problem: Problem, cover: Cover, start: int, end: int, rng: Array) -> int:
    """Fit some rows, beside any factors that `cover` suggests. Returns `end`, or else the row for
    which the places ran out."""
    touched = np.ones(len(cover.spans), np.bool_)
    for row in range(start, end):
        if not _fit(problem, cover, row, touched, rng):
            _release(cover, row, touched, np.empty(len(touched), np.int64))
            return row
    if end == len(cover.held):
        _loosen_all(problem, cover, touched, np.zeros(end, np.bool_), rng)
    return end


@inner
def _draw_rows(problem: Problem, cover: Cover, taken: Array, rng: Array) -> None:
    """A row, the rows of its rarest factor or of any, and so on for a few neighbours."""
    rows, factors = np.empty(len(taken), np.int64), np.empty(len(cover.spans), np.int64)
    row = below(rng, len(taken))
    for _ in range(1 + below(rng, 4)):
        taken[row], own = True, members_of(cover.held[row], factors)
        factor = own[below(rng, len(own))]
        for other in own if below(rng, 2) else own[:0]:
            if size_of(cover.members[other]) < size_of(cover.members[factor]):
                factor = other
        members = members_of(cover.members[factor], rows)
        for member in members:
            taken[member] |= below(rng, len(members)) < MAX_TAKEN
        column = any_member(problem.ones[members[below(rng, len(members))]], rng)
        start = below(rng, len(taken))
        for step in range(len(taken)):
            row = (start + step) % len(taken)
            if has(problem.ones[row], column) and not taken[row]:
                break


@inner
def _copy_changes(source: Cover, target: Cover, touched: Array, changed: Array) -> None:
    for factor in np.flatnonzero(touched):
        copy_bits(source.spans[factor], target.spans[factor])
        copy_bits(source.reaches[factor], target.reaches[factor])
        copy_bits(source.members[factor], target.members[factor])
    for row in np.flatnonzero(changed):
        copy_bits(source.held[row], target.held[row])


@kernel
def improve(
    problem: Problem, cover: Cover, best: Cover, steps: int, rng: Array, stop: Array
) -> None:
    """Wander from `cover`. `best`, which must be no larger, gets any cover that is smaller."""
    before = Cover(
        cover.spans.copy(), cover.reaches.copy(), cover.members.copy(), cover.held.copy()
    )
    touched, changed = np.zeros(len(cover.spans), np.bool_), np.zeros(len(cover.held), np.bool_)
    factors, lead = np.empty(len(touched), np.int64), 0
    for place in range(len(touched)):
        lead += (size_of(cover.spans[place]) > 0) - (size_of(best.spans[place]) > 0)
    for _ in range(steps):
        if stop[0]:
            return
        touched[:] = changed[:] = False
        _draw_rows(problem, cover, changed, rng)
        rows, fits = np.flatnonzero(changed), True
        for row in rows:
            _release(cover, row, touched, factors)
        _loosen_all(problem, cover, touched, changed, rng)
        if below(rng, 2):  # rows come in order of size, and small ones make factors for large ones
            _shuffle(rows, rng)
        for row in rows:
            fits = fits and _fit(problem, cover, row, touched, rng)
        _loosen_all(problem, cover, touched, changed, rng)
        growth = 0
        for factor in np.flatnonzero(touched):
            growth += (size_of(cover.spans[factor]) > 0) - (size_of(before.spans[factor]) > 0)
        if not fits or growth > -TEMPERATURE * np.log(uniform(rng) + 1e-12):
            _copy_changes(before, cover, touched, changed)
            continue
        _copy_changes(cover, before, touched, changed)
        lead += growth
        if lead < 0:
            lead, touched[:], changed[:] = 0, True, True
            _copy_changes(cover, best, touched, changed)
