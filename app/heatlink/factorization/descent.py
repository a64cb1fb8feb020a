"""Flipping single bits of the factors: down to a local optimum, or at a temperature."""

import numpy as np

from heatlink.arrays import Array, kernel, uncounted
from heatlink.factorization.bits import BitMatrix, Factors, Lines, Prices
from heatlink.factorization.chance import below, draw
from heatlink.factorization.coverage import (
    Workspace,
    cover,
    fitness,
    held_by,
    holders,
    include,
    tally,
    workspace,
)
from heatlink.factorization.words import ONE, copy_bits, lowest

ANNEAL_SWEEPS = 20
# Logistic noise: with it, a threshold on a flip's gain samples the Boltzmann distribution.
_NOISE = np.log(1024 / (np.arange(1024) + 0.5) - 1)


@kernel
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


@kernel
def _sweep(
    matrix: BitMatrix,
    prices: Prices,
    factors: Factors,
    moved: Array,
    shaken: Array,
    temperature: float,
    rng: Array,
    flipped: Array,
) -> int:
    """Reconsider which rows each factor holds, mark the factors that change, and count the work.

    Above zero temperature each row draws once for each `moved` factor. At zero a row descends to a
    local optimum, over all factors if it is `shaken` or holds one that moved or flips.
    """
    order, active = np.empty(len(moved), np.uint32), 0
    for factor in range(len(moved)):  # the moved factors first, in random order
        order[factor] = factor
        if moved[factor]:
            other = below(rng, active + 1)
            order[factor] = order[active]
            order[active] = order[other]
            order[other] = factor
            active += 1
    visit = _lines_to_visit(matrix, factors, order[:active], prices.sparse)
    w = workspace(factors.columns)
    overhead = factors.columns.size + factors.rows.size
    return int(overhead) + _visit(
        matrix.rows,
        prices,
        factors.rows,
        w,
        order,
        active,
        visit,
        moved,
        shaken,
        temperature,
        rng,
        flipped,
    )


@uncounted
def _visit(
    lines: Lines,
    prices: Prices,
    own: Array,
    w: Workspace,
    order: Array,
    active: int,
    visit: Array,
    moved: Array,
    shaken: Array,
    temperature: float,
    rng: Array,
    flipped: Array,
) -> int:
    (ones, unknown), rank = lines, len(own)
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
                hits, misses = tally(w, ones, line, factor, member)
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
                        include(w, factor)
                    if temperature == 0:
                        span, left = rank, rank - 1
                position = position + 1 if position + 1 < span else 0
            clean = not count and not len(unknown)
    return int(work)


@kernel
def turned(matrix: BitMatrix, factors: Factors) -> tuple[BitMatrix, Factors]:
    return BitMatrix(matrix.columns, matrix.rows), Factors(factors.columns, factors.rows)


@kernel
def descend(
    matrix: BitMatrix,
    prices: Prices,
    factors: Factors,
    moved: Array,
    shaken: Factors,
    bar: float,
    rng: Array,
    stop: Array,
) -> int:
    """Alternate between rows and columns until no flip gains, or until the gains have dwindled
    too far below `bar` to reach it. Clears `shaken`, and leaves in `moved` what is unsettled."""
    work, turn, before = 0, 0, 0
    while (turn < 2 or moved.any()) and (turn < 1 or not stop[0]):
        flipped = moved.copy() if turn == 0 else np.zeros(len(moved), np.bool_)
        work += _sweep(matrix, prices, factors, moved, shaken.rows[0], 0.0, rng, flipped)
        shaken.rows[0] = 0
        copy_bits(flipped, moved)
        shaken, turn = Factors(shaken.columns, shaken.rows), turn + 1
        matrix, factors = turned(matrix, factors)
        if turn % 2 == 0 and bar > -np.inf and moved.any():
            now = fitness(matrix.rows, prices, factors)
            if turn > 2 and now + 3 * (now - before) < bar:
                break
            before = now
    return work


@kernel
def anneal(
    matrix: BitMatrix,
    prices: Prices,
    factors: Factors,
    moved: Array,
    heat: float,
    rng: Array,
    stop: Array,
) -> int:
    """Cool the `moved` factors from `heat`, in rewards, to near zero."""
    work, ignored = 0, moved.copy()
    calm = np.zeros(max(factors.rows.shape[1], factors.columns.shape[1]), np.uint64)
    for step in range(ANNEAL_SWEEPS):
        if not stop[0]:
            temperature = prices.reward * (0.2 + heat * (1 - step / ANNEAL_SWEEPS))
            work += _sweep(matrix, prices, factors, moved, calm, temperature, rng, ignored)
            matrix, factors = turned(matrix, factors)
    return work


@kernel
def untouched(factors: Factors) -> tuple[Array, Factors]:
    """The `moved` and `shaken` of `descend`, with nothing marked."""
    shaken = Factors(np.zeros_like(factors.rows[:1]), np.zeros_like(factors.columns[:1]))
    return np.zeros(len(factors.rows), np.bool_), shaken
