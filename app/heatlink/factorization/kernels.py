"""Local search on packed factors.

Fitness is the worth of what the factors cover: a reward for each one, less a penalty for each zero.
A "line" is a row or a column; every kernel works on either side, given the transposes.
"""

from typing import Any, NamedTuple

import numpy as np

from heatlink.arrays import Array, inlined, kernel, uncounted
from heatlink.factorization.bits import BitMatrix, Factors, Lines, Prices
from heatlink.factorization.intrinsics import ONE, lowest, popcount

SPARE = 4
"""Empty factors after the last, which a move fills before it drops the least useful."""
CROSS, RESEED, GROW, ANNEAL, TWEAK, SPLIT = range(6)
ANNEALED, ANNEAL_SWEEPS = 24, 20
# Logistic noise: with it, a threshold on a flip's gain samples the Boltzmann distribution.
_NOISE = np.log(1024 / (np.arange(1024) + 0.5) - 1)


@inlined
def _has(bits: Array, place: Any) -> Any:
    return bits[place >> 6] >> np.uint64(place & 63) & ONE


@inlined
def _next(rng: Array) -> Any:
    """A 64-bit linear congruential step, of which the high bits are good."""
    rng[0] = rng[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(rng[0] >> np.uint64(33))


@kernel
def _below(rng: Array, bound: int) -> int:
    return int(_next(rng) * bound >> 31)


@kernel
def _uniform(rng: Array) -> float:
    return float(_next(rng) / 2**31)


@kernel
def _size(bits: Array) -> int:
    total = 0
    for word in bits:
        total += popcount(word)
    return total


@kernel
def _any_member(bits: Array, rng: Array) -> int:
    """A random set bit's place, or -1."""
    skip = _below(rng, _size(bits))
    for position, word in enumerate(bits):
        if skip < popcount(word):
            for _ in range(skip):
                word &= word - ONE
            return int(64 * position + lowest(word))
        skip -= popcount(word)
    return -1


@kernel
def _copy(source: Array, target: Array) -> None:
    flat, into = source.reshape(-1), target.reshape(-1)
    for position in range(len(flat)):
        into[position] = flat[position]


class Workspace(NamedTuple):
    places: Array
    values: Array
    """By factor, the non-zero words of its columns and their places, up to a value of zero."""
    lengths: Array
    once: Array
    twice: Array
    """The current row's cells that are covered at least once, and at least twice."""
    present: Array
    held: Array


@kernel
def _workspace(columns: Array) -> Workspace:
    rank, width = columns.shape
    places, values = np.empty((rank, width + 1), np.uint32), np.empty((rank, width + 1), np.uint64)
    lengths = np.empty(rank, np.int64)
    for factor in range(rank):
        count = 0
        for place in range(width):
            places[factor, count], values[factor, count] = place, columns[factor, place]
            count += columns[factor, place] != 0
        values[factor, count], lengths[factor] = 0, count
    once, twice = np.zeros(width, np.uint64), np.zeros(width, np.uint64)
    present, held = np.empty(rank + 1, np.uint32), np.empty(rank + 1, np.uint32)
    return Workspace(places, values, lengths, once, twice, present, held)


@uncounted
def _include(w: Workspace, factor: Any) -> None:
    entry = np.uint64(0)
    while w.values[factor, entry]:
        value, place = w.values[factor, entry], w.places[factor, entry]
        entry += ONE
        w.twice[place] |= w.once[place] & value
        w.once[place] |= value


@uncounted
def _cover(w: Workspace, unknown: Array, line: Any, count: int) -> None:
    """Unknown cells count as covered twice, so that no flip is ever priced for them."""
    if len(w.once) == 1 and not len(unknown):  # spares a call to memset
        w.once[0] = w.twice[0] = 0
    else:
        for place in range(len(w.once)):
            w.once[place] = w.twice[place] = unknown[line, place] if len(unknown) else np.uint64(0)
    for position in range(count):
        _include(w, w.held[position])


@uncounted
def _holders(own: Array, block: Any, present: Array) -> int:
    """List the factors that hold any of a block's 64 lines."""
    count = 0
    for factor in range(len(own)):
        present[count] = factor
        count += own[factor, block] != 0
    return count


@uncounted
def _held_by(own: Array, block: Any, bit: Any, present: Array, listed: int, held: Array) -> int:
    count = 0
    for position in range(listed):
        held[count] = present[position]
        count += own[present[position], block] & bit != 0
    return count


@uncounted
def _tally(w: Workspace, ones: Array, line: Any, factor: Any, member: Any) -> tuple[int, int]:
    """The ones and the zeros of a row that a factor covers, or would, and that no other does."""
    hits = cells = 0
    entry, taken = np.uint64(0), w.twice if member else w.once
    while w.values[factor, entry]:
        value, place = w.values[factor, entry], w.places[factor, entry]
        entry += ONE
        region = value & ~taken[place]
        cells += popcount(region)
        hits += popcount(region & ones[line, place])
    return hits, cells - hits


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
            other = _below(rng, active + 1)
            order[factor] = order[active]
            order[active] = order[other]
            order[other] = factor
            active += 1
    visit, w = (
        _lines_to_visit(matrix, factors, order[:active], prices.sparse),
        _workspace(factors.columns),
    )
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
        pending, listed = visit[block] | shaken[block], _holders(own, block, w.present)
        while pending:
            bit, line = pending & ~(pending - ONE), np.uint64(64 * block + lowest(pending))
            pending ^= bit
            count = _held_by(own, block, bit, w.present, listed, w.held)
            if count or not clean:
                _cover(w, unknown, line, count)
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
                hits, misses = _tally(w, ones, line, factor, member)
                work += 6 + w.lengths[factor]
                gain, bar = prices.reward * hits - prices.penalty * misses, 0.0
                if temperature > 0:
                    bar = temperature * _NOISE[_next(rng) & 1023]
                if ((gain > bar) & (hits > 0)) != member:
                    was_absent = own[factor, block] == 0
                    own[factor, block] ^= bit
                    flipped[factor] = True
                    if was_absent:
                        listed = _holders(own, block, w.present)
                    if member:
                        count = _held_by(own, block, bit, w.present, listed, w.held)
                        _cover(w, unknown, line, count)
                    else:
                        count += 1
                        _include(w, factor)
                    if temperature == 0:
                        span, left = rank, rank - 1
                position = position + 1 if position + 1 < span else 0
            clean = not count and not len(unknown)
    return int(work)


@uncounted
def _survey(
    lines: Lines, prices: Prices, own: Array, w: Workspace, worth: Array
) -> tuple[int, int]:
    ones, unknown = lines
    hits = cells = 0
    for block in range(own.shape[1]):
        listed, pending = _holders(own, block, w.present), np.uint64(0)
        for position in range(listed):
            pending |= own[w.present[position], block]
        while pending:
            bit, line = pending & ~(pending - ONE), np.uint64(64 * block + lowest(pending))
            pending ^= bit
            count = _held_by(own, block, bit, w.present, listed, w.held)
            _cover(w, unknown, line, count)
            for place in range(len(w.once)):
                covered = w.once[place] & ~unknown[line, place] if len(unknown) else w.once[place]
                hits += popcount(covered & ones[line, place])
                cells += popcount(covered)
            for position in range(count if len(worth) else 0):
                gained, lost = _tally(w, ones, line, w.held[position], True)
                worth[w.held[position]] += prices.reward * gained - prices.penalty * lost
    return hits, cells - hits


@kernel
def survey(lines: Lines, prices: Prices, factors: Factors, worth: Array) -> tuple[int, int]:
    """The ones and the zeros covered. Fills `worth`, if it has room, with each factor's own
    part."""
    worth[:] = 0
    return _survey(lines, prices, factors.rows, _workspace(factors.columns), worth)


@kernel
def fitness(lines: Lines, prices: Prices, factors: Factors) -> int:
    hits, misses = survey(lines, prices, factors, np.empty(0, np.int64))
    return prices.reward * hits - prices.penalty * misses


@kernel
def _flip(matrix: BitMatrix, factors: Factors) -> tuple[BitMatrix, Factors]:
    return BitMatrix(matrix.columns, matrix.rows), Factors(factors.columns, factors.rows)


@kernel
def _descend(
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
        _copy(flipped, moved)
        shaken, turn = Factors(shaken.columns, shaken.rows), turn + 1
        matrix, factors = _flip(matrix, factors)
        if turn % 2 == 0 and bar > -np.inf and moved.any():
            now = fitness(matrix.rows, prices, factors)
            if turn > 2 and now + 3 * (now - before) < bar:
                break
            before = now
    return work


@kernel
def _anneal(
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
    for sweep in range(ANNEAL_SWEEPS):
        if not stop[0]:
            temperature = prices.reward * (0.2 + heat * (1 - sweep / (ANNEAL_SWEEPS)))
            work += _sweep(matrix, prices, factors, moved, calm, temperature, rng, ignored)
            matrix, factors = _flip(matrix, factors)
    return work


@kernel
def _drop(factors: Factors, factor: int, last: int, shaken: Factors) -> None:
    """Remove a factor, and put the one at `last` in its place."""
    for side in range(2):
        for place in range(factors[side].shape[1]):
            shaken[side][0, place] |= factors[side][factor, place]
            factors[side][factor, place] = factors[side][last, place]
            factors[side][last, place] = 0


@kernel
def _uncovered(ones: Array, factors: Factors, line: int, out: Array) -> None:
    _copy(ones[line], out)
    for factor in range(len(factors.rows)):
        if _has(factors.rows[factor], line):
            for place in range(len(out)):
                out[place] &= ~factors.columns[factor, place]


@kernel
def _sprout(matrix: BitMatrix, factors: Factors, factor: int, sparse: bool, rng: Array) -> None:
    """Start an empty factor from a row's uncovered ones, or those it shares with another row."""
    ones, seed = matrix.rows.ones, factors.columns[factor]
    other, line, most = np.empty_like(seed), 0, 0
    for attempt in range(len(ones)):
        drawn = _below(rng, len(ones))
        _uncovered(ones, factors, drawn, other)
        if _size(other) > most:
            line, most = drawn, _size(other)
        if (most and _below(rng, 24 if sparse else 2) == 0) or attempt > 200:
            break
    _uncovered(ones, factors, line, seed)
    style = _below(rng, 4)
    if style == 0 and not sparse:
        _copy(ones[line], seed)
    elif style >= 2 and most:
        shared, best = seed.copy(), 0
        for _ in range(8 if sparse else 1):
            partner = _any_member(matrix.columns.ones[_any_member(shared, rng)], rng)
            for place in range(len(seed)):
                other[place] = shared[place] & ones[partner, place]
            if partner != line and _size(other) > best:
                best = _size(other)
                _copy(other, seed)


@kernel
def _tweak(ones: Array, factors: Factors, factor: int, rng: Array) -> None:
    """Take a column out of a factor, or put in one that one of its rows has."""
    row, column = _any_member(factors.rows[factor], rng), _any_member(factors.columns[factor], rng)
    if row >= 0 and _below(rng, 2):
        for _ in range(4):
            column = _any_member(ones[row], rng)
            if column >= 0 and not _has(factors.columns[factor], column):
                break
    if column >= 0:
        factors.columns[factor, column >> 6] ^= ONE << np.uint64(column & 63)


@kernel
def _split(ones: Array, factors: Factors, factor: int, moved: Array, rng: Array) -> None:
    """Fill an empty factor with two others' union, or with a part cut from one."""
    rows, columns = factors
    first, second, style = _below(rng, factor), _below(rng, factor), _below(rng, 3)
    if style == 0:
        for place in range(columns.shape[1]):
            columns[factor, place] = columns[first, place] | columns[second, place]
        for place in range(rows.shape[1]):
            rows[factor, place] = rows[first, place] & rows[second, place]
        return
    cutter = columns[second] if style == 1 else ones[max(_any_member(rows[first], rng), 0)]
    for place in range(columns.shape[1]):
        columns[factor, place] = columns[first, place] & cutter[place]
        columns[first, place] &= ~columns[factor, place]
    _copy(rows[first], rows[factor])
    moved[first] = True


@kernel
def _overlap(a: Factors, f: int, b: Factors, g: int) -> float:
    """The Jaccard similarity of two factors' cells."""
    shared = mine = theirs = 1.0
    for side in range(2):
        both = 0
        for place in range(a[side].shape[1]):
            both += popcount(a[side][f, place] & b[side][g, place])
        shared, mine, theirs = shared * both, mine * _size(a[side][f]), theirs * _size(b[side][g])
    return shared / max(mine + theirs - shared, 1.0)


@kernel
def _inherit(factors: Factors, factor: int, mate: Factors, rng: Array) -> None:
    """Crossover: fill an empty factor with the least familiar of a few of the mate's."""
    donor, least = 0, 2.0
    for _ in range(3):
        drawn, nearest = _below(rng, len(mate.rows) - SPARE), 0.0
        for own in range(factor):
            nearest = max(nearest, _overlap(factors, own, mate, drawn))
        if nearest < least:
            donor, least = drawn, nearest
    _copy(mate.rows[donor], factors.rows[factor])
    _copy(mate.columns[donor], factors.columns[factor])


@kernel
def _weakest(lines: Lines, prices: Prices, factors: Factors, among: int, rng: Array) -> int:
    worth = np.empty(len(factors.rows), np.int64)
    survey(lines, prices, factors, worth)
    weakest, least = 0, np.inf
    for factor in range(among):
        noisy = worth[factor] * (1 + _uniform(rng))
        if noisy < least:
            weakest, least = factor, noisy
    return weakest


@kernel
def _untouched(factors: Factors) -> tuple[Array, Factors]:
    """The `moved` and `shaken` of `_descend`, with nothing marked."""
    shaken = Factors(np.zeros_like(factors.rows[:1]), np.zeros_like(factors.columns[:1]))
    return np.zeros(len(factors.rows), np.bool_), shaken


@kernel
def _move(
    matrix: BitMatrix,
    prices: Prices,
    factors: Factors,
    mate: Factors,
    move: int,
    bar: float,
    rng: Array,
    stop: Array,
) -> int:
    """Make one move, then descend. Returns the work."""
    rank = len(factors.rows) - SPARE
    if _below(rng, 2):
        matrix, factors = _flip(matrix, factors)
        mate = Factors(mate.columns, mate.rows)
    moved, shaken = _untouched(factors)
    count, added, work = 1 + _below(rng, 1 + _below(rng, min(rank, SPARE))), 0, 0
    chosen = _below(rng, rank)
    if move == ANNEAL:
        for _ in range(3 * ANNEALED if rank <= ANNEALED else ANNEALED):
            moved[_below(rng, rank)] = True
        work += _anneal(matrix, prices, factors, moved, 0.3 * 20 ** _uniform(rng), rng, stop)
    for _ in range(0 if move == ANNEAL else count):
        if move == TWEAK:
            _tweak(matrix.rows.ones, factors, chosen, rng)
        elif move == RESEED:
            chosen = _below(rng, rank)
            _drop(factors, chosen, rank, shaken)
            _sprout(matrix, factors, chosen, prices.sparse, rng)
        else:
            chosen, added = rank + added, added + 1
            if move == GROW:
                _sprout(matrix, factors, chosen, prices.sparse, rng)
            elif move == SPLIT:
                _split(matrix.rows.ones, factors, chosen, moved, rng)
            else:
                _inherit(factors, chosen, mate, rng)
        moved[chosen] = True
    # With extra factors, a rough descent is enough to tell which to drop.
    work += _descend(matrix, prices, factors, moved, shaken, np.inf if added else bar, rng, stop)
    newcomers_stay = _below(rng, 2)
    for last in range(rank + added - 1, rank - 1, -1):
        among = rank if newcomers_stay else last + 1
        _drop(factors, _weakest(matrix.rows, prices, factors, among, rng), last, shaken)
        work += _descend(
            matrix, prices, factors, moved, shaken, bar if last == rank else np.inf, rng, stop
        )
    return work


@kernel
def _assign(source: Factors, target: Factors) -> None:
    _copy(source.rows, target.rows)
    _copy(source.columns, target.columns)


@kernel
def improve(
    matrix: BitMatrix,
    prices: Prices,
    factors: Factors,
    mate: Factors,
    shares: Array,
    effort: int,
    tolerance: float,
    rng: Array,
    stop: Array,
) -> int:
    """Wander from `factors`, leave the best found in them, and return its fitness.

    Each kind of move gets its share of the `effort`. One that loses about `tolerance` errors may
    still be followed.
    """
    best = now = fitness(matrix.rows, prices, factors)
    trial = Factors(factors.rows.copy(), factors.columns.copy())
    current = Factors(factors.rows.copy(), factors.columns.copy())
    owed = np.empty(len(shares))
    for move in range(len(shares)):
        owed[move] = -np.log(_uniform(rng) + 1e-9) * effort / 10 / shares[move]
    while effort > 0 and not stop[0]:
        move = int(np.argmin(owed))
        bar = now + tolerance * prices.reward * np.log(_uniform(rng) + 1e-9)
        work = 500 + _move(matrix, prices, trial, mate, move, bar, rng, stop)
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
def complete(matrix: BitMatrix, prices: Prices, factors: Factors, rng: Array, stop: Array) -> int:
    """Descend, and give each empty factor a start. Returns the fitness."""
    rank = len(factors.rows) - SPARE
    moved, shaken = _untouched(factors)
    moved[:rank] = True
    _descend(matrix, prices, factors, moved, shaken, -np.inf, rng, stop)
    for factor in range(rank):
        if not (_size(factors.rows[factor]) and _size(factors.columns[factor])) and not stop[0]:
            _drop(factors, factor, rank, shaken)
            _sprout(matrix, factors, factor, prices.sparse, rng)
            moved[factor] = True
            _descend(matrix, prices, factors, moved, shaken, -np.inf, rng, stop)
    return fitness(matrix.rows, prices, factors)
