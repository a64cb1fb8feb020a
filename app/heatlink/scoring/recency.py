"""Which of a user's links are the latest, and how much each weighs.

Links of one second are a moment, and have no order among themselves: each has the mean of their
places. Sources that come without times, as a basket's do, are all one moment.
"""

import numpy as np

from heatlink.arrays import Array, inlined, inner, uncounted
from heatlink.graph.rows import Rows
from heatlink.scoring.formula import LOOK_BACK, MIN_VISITS, Formula
from heatlink.scoring.walk import raise_to


@uncounted
def _moment_before(seconds: Array, stop: int) -> int:
    """Where the moment that ends at `stop` begins."""
    start = stop - 1 if len(seconds) else 0
    while start and seconds[start - 1] == seconds[start]:
        start -= 1
    return start


@inlined
def _doubled_age(start: int, stop: int, size: int) -> int:
    """2 · (1 + r), which is whole, for a moment's links. r counts places back from the latest."""
    return 2 * size + 1 - start - stop


@inner
def weigh(weights: Array, seconds: Array, recency: float, known: Array) -> None:
    """Multiply each weight by (1 + r)^-recency."""
    size = stop = len(seconds)
    doubled = np.empty(size)
    while stop:
        start = _moment_before(seconds, stop)
        doubled[start:stop], stop = _doubled_age(start, stop, size), start
    raise_to(doubled, -recency, known)
    scale = 2.0**recency
    for position in range(size):
        weights[position] *= scale * doubled[position]


@inner
def visits(items: Rows, sources: Array, seconds: Array, formula: Formula) -> Array:
    """How many users a bounded walk visits from each of the last sources. It skips the others.

    It takes whole moments until it has `latest_items` sources that lead to somebody else. One that
    lies r places back gets `latest_users` / (1 + r) visits, so the work goes where the weight is.
    """
    counts, stop, lacking = np.empty(len(sources), np.uint32), len(sources), formula.latest_items
    while stop and lacking > 0 and len(sources) - stop < LOOK_BACK * formula.latest_items:
        start = _moment_before(seconds, stop)
        share = max(2 * formula.latest_users // _doubled_age(start, stop, len(sources)), MIN_VISITS)
        for position in range(start, stop):
            degree = items.spans[sources[position], 1]
            counts[position] = min(degree, formula.latest_users, share)
            lacking -= degree > 1
        stop = start
    return counts[stop:]
