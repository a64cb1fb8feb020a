"""Searching an algorithm's parameters.

One walk scores every λ and trend, so those are swept on a grid. `diffusion`'s other parameters each
need a walk of their own, and are found by a pattern search.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from heatlink.graph.adjacency import Snapshot

Parameters = dict[str, Any]
Judge = Callable[[list[Parameters]], list[float]]
"""Scores candidates; higher is better. It raises to end the search."""
Point = dict[str, float]

LAMBDAS = [round(0.05 * step, 2) for step in range(25)]
TRENDS = [0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3]
_OWN_GRIDS: dict[str, tuple[str, list[Any]]] = {
    "hybrid": ("lambda", LAMBDAS[:21:2]),
    "whc": ("lambda", LAMBDAS[:11]),
    "heter_nbi": ("theta", [-1.2, -1, -0.8, -0.6, -0.4, -0.2, 0, 0.25, 0.5, 1]),
    "ho_cf": ("second_order", [0, -0.3, -0.5, -0.6, -0.7, -0.75, -0.8, -0.9]),
    "popular": ("recent", [False, True]),
}
_BOUNDS = {
    "user_exponent": (0, 2),
    "source_exponent": (-0.5, 1.5),
    "sharpness": (0.5, 8),
    "lambda": (0, 1.2),
    "damping": (0.05, 1.1),
}


def search(algorithm: str, timed: bool, judge: Judge, graph: Snapshot) -> None:
    """Put candidates to the judge, which keeps the record. Trends are tried only if `timed`."""
    trends = TRENDS if timed else TRENDS[:1]
    if algorithm == "bhc":
        _sweep({"algorithm": "bhc"}, trends, judge)
    elif algorithm == "diffusion":
        _search_diffusion(trends, judge, graph)
    else:
        name, values = _OWN_GRIDS.get(algorithm, ("algorithm", [algorithm]))
        for value in values:
            judge([_with_trend({"algorithm": algorithm, name: value}, trend) for trend in trends])


def _with_trend(scoring: Parameters, trend: float) -> Parameters:
    return scoring | {"trend": trend} if trend else scoring


def _sweep(
    base: Parameters, trends: list[float], judge: Judge, lambdas: list[float] = LAMBDAS
) -> float:
    """The best λ and trend on a grid, then λ in finer steps around it."""
    grid = [_with_trend(base | {"lambda": value}, trend) for trend in trends for value in lambdas]
    scores = judge(grid)
    if lambdas is LAMBDAS:
        best = grid[int(np.argmax(scores))]
        nearby = [round(best["lambda"] + step / 100, 2) for step in (-4, -3, -2, -1, 1, 2, 3, 4)]
        scores += judge([best | {"lambda": value} for value in nearby if value >= 0])
    return max(scores)


def _search_diffusion(trends: list[float], judge: Judge, graph: Snapshot) -> None:
    """Two searches take turns: one sharpens similar users, the other subtracts a second order."""
    base = {"algorithm": "diffusion", "sharpness": 1.0, "second_order": 0.0}
    links = csr_array((np.ones(graph.links, np.float32), graph.pairs()))

    def sharpened(point: Point) -> float:
        return _sweep(base | point, trends[::2], judge, LAMBDAS[:21])

    def second_order(point: Point) -> float:
        scoring: Parameters = base | point
        # The second pass is as much stronger than the first as W's largest eigenvalue.
        weight = -scoring.pop("damping") / _largest_eigenvalue(links, point)
        scoring["second_order"] = float(f"{max(weight, -2):.4g}")
        return max(judge([_with_trend(scoring, trend) for trend in trends]))

    exponents = {"user_exponent": 1.0, "source_exponent": 0.0}
    sharpened(exponents)  # plain BHC, which the result must at least match
    searches = {
        _pattern_search(
            sharpened,
            {"sharpness": 2.0, "user_exponent": 0.6, "source_exponent": 0.4},
            {"sharpness": 1.0, "user_exponent": 0.2, "source_exponent": 0.3},
        ): -np.inf,
        _pattern_search(
            second_order,
            {"damping": 0.8, "lambda": 0.4, "source_exponent": 0.5, "user_exponent": 1.0},
            {"damping": 0.16, "lambda": 0.16, "source_exponent": 0.24, "user_exponent": 0.3},
        ): -np.inf,
    }
    while searches:
        ranked = sorted(searches, key=searches.__getitem__)
        for turn in [*ranked, ranked[-1]]:  # the leader goes twice
            if turn in searches:
                searches[turn] = next(turn, np.nan)
                if np.isnan(searches[turn]):
                    del searches[turn]


def _pattern_search(
    value_of: Callable[[Point], float], point: Point, steps: Point
) -> Iterator[float]:
    """Follow each parameter while it gains, and halve the steps when none does. Yields the best
    value after every trial."""
    best, seen = value_of(point), [point]
    yield best
    for scale in (1, 0.5, 0.25):
        before = None
        while before != point:
            before = point
            for name, step in steps.items():
                for direction in (scale * step, -scale * step):
                    while True:
                        moved = point | {
                            name: round(float(np.clip(point[name] + direction, *_BOUNDS[name])), 3)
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
