"""Flipping single bits of the factors: down to a local optimum, or at a temperature."""

from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array, inner, uncounted
from heatlink.factorization import coverage
from heatlink.factorization.bits import BitMatrix, Factors, Prices
from heatlink.factorization.chance import below, draw
from heatlink.factorization.coverage import Workspace, cover, held_by, holders
from heatlink.factorization.limits import Limits, has_caps, prune
from heatlink.factorization.words import ONE, copy_bits, lowest

ANNEAL_SWEEPS = 20
# Logistic noise: with it, a threshold on a flip's gain samples the Boltzmann distribution.
_NOISE = np.log(1024 / (np.arange(1024) + 0.5) - 1)


class Climb(NamedTuple):
    """What every step of one local search needs. It gives up once `stop[0]` is set."""

    matrix: BitMatrix
    prices: Prices
    rng: Array
    stop: Array
    limits: Limits = Limits()


class Sweep(NamedTuple):
    """Above zero temperature each row draws once for each `moved` factor. At zero a row descends to
    a local optimum, over all factors if it is `shaken` or holds one that moved or flips."""

    temperature: float
    moved: Array
    shaken: Array
    flipped: Array
    """Marks the factors that change."""


@inner
def _lines_to_visit(matrix: BitMatrix, factors: Factors, active: Array, sparse: bool) -> Array:
    """Those that an active factor holds, or that have a one where it lies."""
    size, visit = len(matrix.rows.ones), np.zeros(factors.rows.shape[1], np.uint64)
    if not sparse:
        visit[:] = ~np.uint64(0)
        visit[-1] >>= np.uint64(-size & 63)
        return visit
    crossing = matrix.columns.ones
    for factor in active:
        for block in range(len(visit)):
            visit[block] |= factors.rows[factor, block]
        for place, word in enumerate(factors.columns[factor]):
            while word:
                cross = 64 * place + lowest(word)
                for block in range(len(visit)):
                    visit[block] |= crossing[cross, block]
                word &= word - ONE
    return visit


@inner
def _sweep(climb: Climb, factors: Factors, sweep: Sweep) -> int:
    """Reconsider which rows each factor holds, and count the work."""
    matrix, rng, moved = climb.matrix, climb.rng, sweep.moved
    frozen = climb.limits.rows.frozen
    order, active = np.empty(len(moved) - frozen, np.uint32), 0
    for place in range(len(order)):  # the moved factors first, in random order
        order[place] = factor = frozen + place
        if moved[factor]:
            other = below(rng, active + 1)
            order[place] = order[active]
            order[active] = order[other]
            order[other] = factor
            active += 1
    visit = _lines_to_visit(matrix, factors, order[:active], climb.prices.sparse)
    w = coverage.workspace(factors.columns)
    overhead = factors.columns.size + factors.rows.size
    return int(overhead) + _visit(climb, sweep, factors.rows, w, order, active, visit)


@uncounted
def _visit(
    climb: Climb, sweep: Sweep, own: Array, w: Workspace, order: Array, active: int, visit: Array
) -> int:
    (ones, unknown), prices, rng, rank = climb.matrix.rows, climb.prices, climb.rng, len(order)
    temperature, moved, shaken, flipped = sweep
    work, clean = 0, not len(unknown)
    for block in range(len(visit)):
        pending, listed = visit[block] | shaken[block], holders(own, block, w.present)
        while pending:
            bit, line = pending & ~(pending - ONE), np.uint64(64 * block + lowest(pending))
            pending ^= bit
            count = held_by(own, block, bit, w.present, listed, w.held)
            if count or not clean:
                cover(w, unknown, line, count)
                work += (count + 1) * len(w.once)
            span = active
            if temperature == 0:
                thorough = shaken[block] & bit != 0
                for position in range(count):
                    thorough |= moved[w.held[position]]
                span = rank if thorough else active
            position, left = 0, span
            while left:
                factor, left = order[np.uint32(position)], left - 1
                member = own[factor, block] & bit != 0
                hits, misses = coverage.tally(w, ones, line, factor, member)
                work += 6 + w.lengths[factor]
                gain, bar = prices.reward * hits - prices.penalty * misses, 0.0
                if temperature > 0:
                    bar = temperature * _NOISE[draw(rng) & 1023]
                if ((gain > bar) & (hits > 0)) != member:
                    was_absent = own[factor, block] == 0
                    own[factor, block] ^= bit
                    flipped[factor] = True
                    if was_absent:
                        listed = holders(own, block, w.present)
                    if member:
                        count = held_by(own, block, bit, w.present, listed, w.held)
                        cover(w, unknown, line, count)
                    else:
                        count += 1
                        coverage.include(w, factor)
                    if temperature == 0:
                        span, left = rank, rank - 1
                position = position + 1 if position + 1 < span else 0
            clean = not count and not len(unknown)
    return int(work)


@inner
def turned(climb: Climb, factors: Factors) -> tuple[Climb, Factors]:
    matrix = BitMatrix(climb.matrix.columns, climb.matrix.rows)
    limits, sides = Limits(climb.limits.columns, climb.limits.rows), Factors(factors[1], factors[0])
    return Climb(matrix, climb.prices, climb.rng, climb.stop, limits), sides


@inner
def descend(climb: Climb, factors: Factors, moved: Array, shaken: Factors, bar: float) -> int:
    """Alternate between rows and columns until no flip gains, or until the gains have dwindled
    too far below `bar` to reach it. Clears `shaken`, and leaves in `moved` what is unsettled."""
    work, turn, before, is_capped = 0, 0, 0, has_caps(climb.limits)
    while (turn < 2 or moved.any()) and (turn < 1 + is_capped or not climb.stop[0]):
        flipped = moved.copy() if turn == 0 else np.zeros(len(moved), np.bool_)
        work += _sweep(climb, factors, Sweep(0.0, moved, shaken.rows[0], flipped))
        if is_capped:
            work += prune(climb.matrix.rows, climb.prices, factors, climb.limits.rows)
        shaken.rows[0] = 0
        copy_bits(flipped, moved)
        shaken, turn = Factors(shaken.columns, shaken.rows), turn + 1
        climb, factors = turned(climb, factors)
        if turn % 2 == 0 and (bar > -np.inf or is_capped) and moved.any():
            now = coverage.fitness(climb.matrix.rows, climb.prices, factors)
            if turn > 2 and (now + 3 * (now - before) < bar or (is_capped and now <= before)):
                break
            before = now
    return work


@inner
def anneal(climb: Climb, factors: Factors, moved: Array, heat: float) -> int:
    """Cool the `moved` factors from `heat`, in rewards, to near zero."""
    work, ignored = 0, moved.copy()
    calm = np.zeros(max(factors.rows.shape[1], factors.columns.shape[1]), np.uint64)
    for step in range(ANNEAL_SWEEPS):
        if not climb.stop[0]:
            temperature = climb.prices.reward * (0.2 + heat * (1 - step / ANNEAL_SWEEPS))
            work += _sweep(climb, factors, Sweep(temperature, moved, calm, ignored))
            climb, factors = turned(climb, factors)
    return work


@inner
def untouched(factors: Factors) -> tuple[Array, Factors]:
    """The `moved` and `shaken` of `descend`, with nothing marked."""
    shaken = Factors(np.zeros_like(factors.rows[:1]), np.zeros_like(factors.columns[:1]))
    return np.zeros(len(factors.rows), np.bool_), shaken
