"""Searching a few numbers whose every trial is dear."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

Point = dict[str, float]
Search = Iterator[float]
"""Yields its best value so far after every trial."""


class Axis(NamedTuple):
    """Where all four are whole numbers, so are the values tried."""

    start: float
    stride: float
    least: float
    most: float

    def moved(self, value: float, strides: float) -> float:
        step = type(self.stride)(strides * self.stride)
        return round(min(max(value + step, self.least), self.most), 3)


def pattern_search(
    value_of: Callable[[Point], float],
    axes: Mapping[str, Axis],
    scales: Iterable[float] = (1, 0.5, 0.25),
    min_gain: float = 0,
) -> Search:
    """Follow each axis while it gains, and take the next scale of strides when none does."""
    point = {name: axis.start for name, axis in axes.items()}
    best, seen = value_of(point), [point]
    yield best
    for scale in scales:
        before = None
        while before != point:
            before = point
            for name, axis in axes.items():
                for strides in (scale, -scale):
                    while (moved := point | {name: axis.moved(point[name], strides)}) not in seen:
                        seen.append(moved)
                        value = value_of(moved)
                        yield max(value, best)
                        if value <= best + min_gain * abs(best):
                            break
                        point, best = moved, value


def take_turns(searches: Iterable[Search], patience: float = float("inf")) -> None:
    """Run searches side by side, the leader at twice the pace.

    After n rounds, one is given up if it trails the leader by more than the share `patience` / n.
    """
    values = {search: next(search) for search in searches}
    leading, rounds = max(values.values()), 1
    while ranked := sorted(values, key=values.__getitem__):
        for search in [*ranked, ranked[-1]]:
            if search in values:
                is_hopeless = leading - values[search] > abs(leading) * patience / rounds
                if is_hopeless or (value := next(search, None)) is None:
                    del values[search]
                else:
                    values[search], leading = value, max(value, leading)
        rounds += 1
