"""Searching an algorithm's parameters.

One walk scores every λ and trend, so those are swept on a grid. `diffusion`'s other parameters each
need a walk of their own, and are found by a pattern search.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from heatlink.graph.adjacency import Snapshot
from heatlink.scoring.algorithms import ALGORITHMS, Parameters, formula_of, steps

Judge = Callable[[list[Parameters]], list[float]]
"""Scores candidates; higher is better. It raises to end the search."""
Point = dict[str, float]

TRENDS = [0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3]
# For each parameter of a pattern search: its start, its first stride, and its bounds.
_SHARPENED = {
    "sharpness": (2.0, 1.0, 0.5, 8),
    "user_exponent": (0.6, 0.2, 0, 2),
    "source_exponent": (0.4, 0.3, -0.5, 1.5),
}
_SECOND_ORDER = {
    "damping": (0.8, 0.16, 0.05, 1.1),
    "lambda": (0.4, 0.16, 0, 1.2),
    "source_exponent": (0.5, 0.24, -0.5, 1.5),
    "user_exponent": (1.0, 0.3, 0, 2),
}


def search(algorithm: str, timed: bool, judge: Judge, graph: Snapshot) -> None:
    """Put candidates to the judge, which keeps the record. Trends are tried only if `timed`."""
    trends = TRENDS if timed else TRENDS[:1]
    if algorithm == "diffusion":
        _search_diffusion(trends, judge, graph)
        return
    usual, grid = (
        {"algorithm": algorithm, **ALGORITHMS[algorithm].defaults},
        ALGORITHMS[algorithm].tuned_over,
    )
    points = [
        usual | dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())
    ]
    for _, group in itertools.groupby(points, lambda point: formula_of(point).walk):
        _sweep(list(group), trends, judge)


def _with_trend(scoring: Parameters, trend: float) -> Parameters:
    return {**scoring, "trend": trend} if trend else scoring


def _sweep(points: list[Any], trends: list[float], judge: Judge, refined: bool = True) -> float:
    """The best of points that share a walk, with any trend; then λ in finer steps around it."""
    grid = [_with_trend(point, trend) for trend in trends for point in points]
    scores = judge(grid)
    best = grid[int(np.argmax(scores))]
    if refined and len({point.get("lambda") for point in points}) > 1:
        nearby = [round(best["lambda"] + step / 100, 2) for step in (-4, -3, -2, -1, 1, 2, 3, 4)]
        scores += judge([{**best, "lambda": value} for value in nearby if value >= 0])
    return max(scores)


def _search_diffusion(trends: list[float], judge: Judge, graph: Snapshot) -> None:
    """Two searches take turns: one sharpens similar users, the other subtracts a second order."""
    base = {"algorithm": "diffusion", "sharpness": 1.0, "second_order": 0.0}
    links = csr_array((np.ones(graph.links, np.float32), graph.pairs()))

    def sharpened(point: Point) -> float:
        points = [base | point | {"lambda": value} for value in steps(0, 1, 0.05)]
        return _sweep(points, trends[::2], judge, refined=False)

    def second_order(point: Point) -> float:
        scoring: dict[str, Any] = base | point
        # The second pass is as much stronger than the first as W's largest eigenvalue.
        weight = -scoring.pop("damping") / _largest_eigenvalue(links, point)
        scoring["second_order"] = float(f"{max(weight, -2):.4g}")
        return max(judge([_with_trend(scoring, trend) for trend in trends]))

    exponents = {"user_exponent": 1.0, "source_exponent": 0.0}
    sharpened(exponents)  # plain BHC, which the result must at least match
    both = _pattern_search(sharpened, _SHARPENED), _pattern_search(second_order, _SECOND_ORDER)
    searches = dict.fromkeys(both, -np.inf)
    while searches:
        ranked = sorted(searches, key=searches.__getitem__)
        for turn in [*ranked, ranked[-1]]:  # the leader goes twice
            if turn in searches:
                searches[turn] = next(turn, np.nan)
                if np.isnan(searches[turn]):
                    del searches[turn]


def _pattern_search(value_of: Callable[[Point], float], space: dict[str, Any]) -> Iterator[float]:
    """Follow each parameter while it gains, and halve the steps when none does. Yields the best
    value after every trial."""
    point = {name: start for name, (start, *_) in space.items()}
    best, seen = value_of(point), [point]
    yield best
    for scale in (1, 0.5, 0.25):
        before = None
        while before != point:
            before = point
            for name, (_, step, low, high) in space.items():
                for direction in (scale * step, -scale * step):
                    while True:
                        moved = point | {
                            name: round(min(max(point[name] + direction, low), high), 3)
                        }
                        if moved in seen:
                            break
                        seen.append(moved)
                        value = value_of(moved)
                        yield max(value, best)
                        if value <= best:
                            break
                        point, best = moved, value


def _largest_eigenvalue(links: csr_array, point: Point) -> float:
    by_user = np.maximum(links.sum(axis=1), 1) ** -point["user_exponent"]
    by_item = np.maximum(links.sum(axis=0), 1) ** -(point["lambda"] + point["source_exponent"])
    heat, growth = np.ones(links.shape[1], np.float32) / links.shape[1], 1.0
    for _ in range(6):
        heat = links.T @ (links @ heat * by_user) * by_item
        growth = float(heat.sum())
        heat /= growth
    return growth
