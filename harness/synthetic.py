"""Large link sets with power-law degrees and taste clusters."""

import numpy as np

TASTES = 40
LOYALTY = 0.6  # the share of a user's draws that follow their own taste


def generate(users, items, links, seed=0, item_skew=1.5):
    """Exactly `links` distinct (user, item) pairs as two arrays, sorted by user.

    User degrees follow a Pareto law and item popularity a Zipf–Mandelbrot law.
    """
    rng = np.random.default_rng(seed)
    activity = np.minimum(rng.pareto(2.2, users) + 0.15, 60)
    popularity = rng.permutation((np.arange(items) + items / 100) ** -item_skew)
    user_taste, item_taste = rng.integers(TASTES, size=users), rng.integers(TASTES, size=items)
    pairs = np.empty(0, np.int64)
    while len(pairs) < links:
        draws = rng.multinomial(int((links - len(pairs)) * 1.2) + 1000, activity / activity.sum())
        found = [pairs]
        for taste in range(TASTES):
            # Tastes overlap: each favours a quarter of the catalogue.
            favoured = popularity * ((item_taste - taste) % TASTES < TASTES // 4)
            odds = (
                LOYALTY * favoured / favoured.sum() + (1 - LOYALTY) * popularity / popularity.sum()
            )
            members = np.flatnonzero(user_taste == taste)
            who = np.repeat(members, draws[members])
            what = rng.permutation(np.repeat(np.arange(items), rng.multinomial(len(who), odds)))
            found.append(who << 32 | what)
        pairs = np.sort(np.concatenate(found))
        pairs = pairs[np.append(True, pairs[1:] != pairs[:-1])]
    pairs = np.delete(pairs, rng.choice(len(pairs), len(pairs) - links, replace=False))
    return (pairs >> 32).astype(np.uint32), pairs.astype(np.uint32)


def times_of(users, items, seed=0):
    """Unix times within a year. Each user goes through their items roughly in one common order,
    from a point of their own, so what comes next can be told from what came last."""
    rng = np.random.default_rng(seed)
    place = np.random.default_rng(0).random(int(items.max()) + 1)[items]
    place += rng.random(int(users.max()) + 1)[users] + rng.normal(0, 0.05, len(users))
    return 1_700_000_000 + (place % 1 * 365 * 86_400).astype(np.int64)
