"""Local search by moves on whole factors, each followed by a descent."""

import numpy as np

from heatlink.arrays import Array, inner, kernel
from heatlink.factorization.bits import BitMatrix, Factors
from heatlink.factorization.chance import any_member, below, uniform
from heatlink.factorization.coverage import fitness, survey
from heatlink.factorization.descent import Climb, anneal, descend, turned, untouched
from heatlink.factorization.words import copy_bits, flip, has, popcount, size_of

SPARE = 4
"""Empty factors after the last, which a move fills before it drops the least useful."""
CROSS, RESEED, GROW, ANNEAL, TWEAK, SPLIT = range(6)
ANNEALED = 24  # factors at a time


@inner
def _drop(factors: Factors, factor: int, last: int, shaken: Factors) -> None:
    """Remove a factor, and put the one at `last` in its place."""
    for side in range(2):
        for place in range(factors[side].shape[1]):
            shaken[side][0, place] |= factors[side][factor, place]
            factors[side][factor, place] = factors[side][last, place]
            factors[side][last, place] = 0


@inner
def _uncovered(ones: Array, factors: Factors, line: int, out: Array) -> None:
    copy_bits(ones[line], out)
    for factor in range(len(factors.rows)):
        if has(factors.rows[factor], line):
            for place in range(len(out)):
                out[place] &= ~factors.columns[factor, place]


@inner
def _sprout(matrix: BitMatrix, factors: Factors, factor: int, sparse: bool, rng: Array) -> None:
    """Start an empty factor from a row's uncovered ones, or those it shares with another row."""
    ones, seed = matrix.rows.ones, factors.columns[factor]
    other, line, most = np.empty_like(seed), 0, 0
    for attempt in range(len(ones)):
        drawn = below(rng, len(ones))
        _uncovered(ones, factors, drawn, other)
        if size_of(other) > most:
            line, most = drawn, size_of(other)
        if (most and below(rng, 24 if sparse else 2) == 0) or attempt > 200:
            break
    _uncovered(ones, factors, line, seed)
    style = below(rng, 4)
    if style == 0 and not sparse:
        copy_bits(ones[line], seed)
    elif style >= 2 and most:
        shared, best = seed.copy(), 0
        for _ in range(8 if sparse else 1):
            partner = any_member(matrix.columns.ones[any_member(shared, rng)], rng)
            for place in range(len(seed)):
                other[place] = shared[place] & ones[partner, place]
            if partner != line and size_of(other) > best:
                best = size_of(other)
                copy_bits(other, seed)


@inner
def _tweak(ones: Array, factors: Factors, factor: int, rng: Array) -> None:
    """Take a column out of a factor, or put in one that one of its rows has."""
    row, column = any_member(factors.rows[factor], rng), any_member(factors.columns[factor], rng)
    if row >= 0 and below(rng, 2):
        for _ in range(4):
            column = any_member(ones[row], rng)
            if column >= 0 and not has(factors.columns[factor], column):
                break
    if column >= 0:
        flip(factors.columns[factor], column)


@inner
def _split(
    ones: Array, factors: Factors, factor: int, fixed: int, moved: Array, rng: Array
) -> None:
    """Fill an empty factor with two others' union, or with a part cut from one."""
    rows, columns = factors
    first, second, style = fixed + below(rng, factor - fixed), below(rng, factor), below(rng, 3)
    if style == 0:
        for place in range(columns.shape[1]):
            columns[factor, place] = columns[first, place] | columns[second, place]
        for place in range(rows.shape[1]):
            rows[factor, place] = rows[first, place] & rows[second, place]
        return
    cutter = columns[second] if style == 1 else ones[max(any_member(rows[first], rng), 0)]
    for place in range(columns.shape[1]):
        columns[factor, place] = columns[first, place] & cutter[place]
        columns[first, place] &= ~columns[factor, place]
    copy_bits(rows[first], rows[factor])
    moved[first] = True


@inner
def _overlap(a: Factors, f: int, b: Factors, g: int) -> float:
    """The Jaccard similarity of two factors' cells."""
    shared = mine = theirs = 1.0
    for side in range(2):
        both = 0
        for place in range(a[side].shape[1]):
            both += popcount(a[side][f, place] & b[side][g, place])
        shared = shared * both
        mine = mine * size_of(a[side][f])
        theirs = theirs * size_of(b[side][g])
    return shared / max(mine + theirs - shared, 1.0)


@inner
def _inherit(factors: Factors, factor: int, mate: Factors, rng: Array) -> None:
    """Crossover: fill an empty factor with the least familiar of a few of the mate's."""
    donor, least = 0, 2.0
    for _ in range(3):
        drawn, nearest = below(rng, len(mate.rows) - SPARE), 0.0
        for own in range(factor):
            nearest = max(nearest, _overlap(factors, own, mate, drawn))
        if nearest < least:
            donor, least = drawn, nearest
    copy_bits(mate.rows[donor], factors.rows[factor])
    copy_bits(mate.columns[donor], factors.columns[factor])


@inner
def _weakest(climb: Climb, factors: Factors, fixed: int, among: int) -> int:
    worth = np.empty(len(factors.rows), np.int64)
    survey(climb.matrix.rows, climb.prices, factors, worth)
    weakest, least = fixed, np.inf
    for factor in range(fixed, among):
        noisy = worth[factor] * (1 + uniform(climb.rng))
        if noisy < least:
            weakest, least = factor, noisy
    return weakest


@inner
def _move(climb: Climb, factors: Factors, mate: Factors, move: int, bar: float) -> int:
    """Make one move, then descend. Returns the work."""
    rank, fixed = len(factors.rows) - SPARE, climb.limits.columns.frozen
    if below(climb.rng, 2):
        climb, factors = turned(climb, factors)
        mate = Factors(mate.columns, mate.rows)
    matrix, prices, rng = climb[:3]
    moved, shaken = untouched(factors)
    count, added, work = 1 + below(rng, 1 + below(rng, min(rank, SPARE))), 0, 0
    chosen = fixed + below(rng, rank - fixed)
    if move == ANNEAL:
        for _ in range(3 * ANNEALED if rank <= ANNEALED else ANNEALED):
            moved[below(rng, rank)] = True
        work += anneal(climb, factors, moved, 0.3 * 20 ** uniform(rng))
    for _ in range(0 if move == ANNEAL else count):
        if move == TWEAK:
            _tweak(matrix.rows.ones, factors, chosen, rng)
        elif move == RESEED:
            chosen = fixed + below(rng, rank - fixed)
            _drop(factors, chosen, rank, shaken)
            _sprout(matrix, factors, chosen, prices.sparse, rng)
        else:
            chosen, added = rank + added, added + 1
            if move == GROW:
                _sprout(matrix, factors, chosen, prices.sparse, rng)
            elif move == SPLIT:
                _split(matrix.rows.ones, factors, chosen, fixed, moved, rng)
            else:
                _inherit(factors, chosen, mate, rng)
        moved[chosen] = True
    # With extra factors, a rough descent is enough to tell which to drop.
    work += descend(climb, factors, moved, shaken, np.inf if added else bar)
    newcomers_stay = below(rng, 2)
    for last in range(rank + added - 1, rank - 1, -1):
        among = rank if newcomers_stay else last + 1
        _drop(factors, _weakest(climb, factors, fixed, among), last, shaken)
        work += descend(climb, factors, moved, shaken, bar if last == rank else np.inf)
    return work


@inner
def _assign(source: Factors, target: Factors) -> None:
    copy_bits(source.rows, target.rows)
    copy_bits(source.columns, target.columns)


@kernel
def improve(
    climb: Climb, factors: Factors, mate: Factors, shares: Array, effort: int, tolerance: float
) -> int:
    """Wander from `factors`, leave the best found in them, and return its fitness.

    Each kind of move gets its share of the `effort`. One that loses about `tolerance` errors may
    still be followed.
    """
    matrix, prices, rng, stop, _ = climb
    best = now = fitness(matrix.rows, prices, factors)
    trial = Factors(factors.rows.copy(), factors.columns.copy())
    current = Factors(factors.rows.copy(), factors.columns.copy())
    owed = np.empty(len(shares))
    for move in range(len(shares)):
        owed[move] = -np.log(uniform(rng) + 1e-9) * effort / 10 / shares[move]
    while effort > 0 and not stop[0]:
        move = int(np.argmin(owed))
        bar = now + tolerance * prices.reward * np.log(uniform(rng) + 1e-9)
        work = 500 + _move(climb, trial, mate, move, bar)
        owed[move] += work / shares[move]
        effort -= work
        found = fitness(matrix.rows, prices, trial)
        if found >= best:
            best = found
            _assign(trial, factors)
        if found >= bar:
            now = found
            _assign(trial, current)
        else:
            _assign(current, trial)
    return best


@kernel
def complete(climb: Climb, factors: Factors) -> int:
    """Descend, and give each empty factor a start. Returns the fitness."""
    rank = len(factors.rows) - SPARE
    moved, shaken = untouched(factors)
    moved[:rank], (matrix, prices, rng, stop, limits) = True, climb
    descend(climb, factors, moved, shaken, -np.inf)
    for factor in range(limits.columns.frozen, rank):
        if not (size_of(factors.rows[factor]) and size_of(factors.columns[factor])) and not stop[0]:
            _drop(factors, factor, rank, shaken)
            _sprout(matrix, factors, factor, prices.sparse, rng)
            moved[factor] = True
            descend(climb, factors, moved, shaken, -np.inf)
    return fitness(matrix.rows, prices, factors)
