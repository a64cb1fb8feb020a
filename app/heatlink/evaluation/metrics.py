"""The measures of a set of lists."""

from typing import Any

import numpy as np

from heatlink.arrays import Array, kernel


def accuracy(hits: Array, held_out: Array) -> dict[str, Array]:
    """By user. `hits` is users × places, and `held_out` counts by user."""
    limit = hits.shape[-1]
    discounts = 1 / np.log2(np.arange(limit) + 2)
    ideal = np.cumsum(discounts)[np.minimum(held_out, limit) - 1]
    found = hits.sum(axis=-1)
    return {
        "precision": found / limit,
        "recall": found / held_out,
        "ndcg": (hits * discounts).sum(axis=-1) / ideal,
    }


def spread(lists: Array, degrees: Array, catalogue: int) -> dict[str, Any]:
    """The paper's popularity, diversity and n(k), and coverage. `lists` is padded with -1."""
    users, limit = lists.shape
    counts = np.bincount(lists[lists >= 0], minlength=len(degrees))
    # An item in c lists is shared by c·(c − 1) ordered pairs of users.
    overlap = float(counts @ (counts - 1.0)) / max(users * (users - 1), 1)
    by_degree = np.bincount(degrees, weights=counts)
    return {
        "mean_degree": float(counts @ degrees.astype(float) / max(counts.sum(), 1)),
        "hamming_diversity": 1 - overlap / limit,
        "coverage": np.count_nonzero(counts) / catalogue,
        "degree_histogram": by_degree,
    }


class SharedRanks:
    """`relative_ranks` where every user has the same scores: a row of them for each candidate."""

    def __init__(self, scores: Array, listable: Array) -> None:
        self._scores, self._listable = scores, listable
        self._sorted = np.sort(scores[:, listable])

    def of(self, own: Array, probe: Array) -> list[float]:
        own, totals = own[self._listable[own]], []
        for scores, ordered in zip(self._scores, self._sorted, strict=True):
            wanted = scores[probe]
            above = _twice_above(ordered, wanted) - _twice_above(np.sort(scores[own]), wanted)
            totals.append((above + len(probe)) / 2 / (len(ordered) - len(own)))
        return totals


def _twice_above(ordered: Array, scores: Array) -> int:
    below = ordered.searchsorted(scores) + ordered.searchsorted(scores, "right")
    return int((2 * len(ordered) - below).sum())


@kernel
def relative_ranks(
    heat: Array, reached: Array, factors: Array, eligible: Array, size: int, probe: Array
) -> Array:
    """For each row of `factors`, the sum over `probe` of rank / `size`, the eligible items' number.

    Tied items share their mean rank. Those not `reached` have no heat, and are only counted.
    """
    hot, count, scale = np.empty(len(reached) + 1, np.uint32), 0, 1e-300
    for item in reached:
        hot[count] = item
        count += (heat[item] != 0) & eligible[item]
        scale = max(scale, abs(heat[item]))
    warmth, scores = np.empty(count, np.float32), np.empty(count, np.float32)
    for position in range(count):
        warmth[position] = heat[hot[position]] / scale
    totals = np.zeros(len(factors))
    for candidate, factor in enumerate(factors):
        for position in range(count):
            scores[position] = warmth[position] * factor[hot[position]]
        for item in probe:
            score = np.float32(heat[item] / scale) * factor[item]
            twice_above = np.int32(0)
            for position in range(count):
                beats = np.int32(scores[position] > score) + np.int32(scores[position] >= score)
                twice_above = np.int32(twice_above + beats)
            cold = (size - count) * (int(score < 0) + int(score <= 0))
            totals[candidate] += (twice_above + cold + 1) / 2 / size
    return totals
