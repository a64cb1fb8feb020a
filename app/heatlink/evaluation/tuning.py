"""Searching one algorithm's parameters.

One walk scores every λ and trend, so those are swept on a grid. The other parameters of `diffusion`
and `ordered` each need a walk of their own, and are found by a pattern search.
"""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from heatlink.evaluation.patterns import Axis, Point, pattern_search, take_turns
from heatlink.graph.adjacency import Snapshot
from heatlink.scoring.algorithms import ALGORITHMS, Parameters, formula_of, steps

Judge = Callable[[list[Parameters]], list[float]]
"""Scores candidates; higher is better. It raises to end the search."""

TRENDS = [0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3]
RECENCIES = [0, 0.5, 1, 1.5]
RECENCY = {"recency": Axis(0.5, 0.5, 0, 3)}
_SHARPENED = {
    "sharpness": Axis(2.0, 1.0, 0.5, 8),
    "user_exponent": Axis(0.6, 0.2, 0, 2),
    "source_exponent": Axis(0.4, 0.3, -0.5, 1.5),
}
_SECOND_ORDER = {
    "damping": Axis(0.8, 0.16, 0.05, 1.1),
    "lambda": Axis(0.4, 0.16, 0, 1.2),
    "source_exponent": Axis(0.5, 0.24, -0.5, 1.5),
    "user_exponent": Axis(1.0, 0.3, 0, 2),
}
ORDERED_AXES = {
    name: Axis(ALGORITHMS["ordered"].defaults[name], *stride_and_bounds)
    for name, stride_and_bounds in {
        "recency": (0.4, 0, 3),
        "backward": (0.2, 0, 1),
        "source_exponent": (0.3, 0, 1.5),
        "user_exponent": (0.3, 0, 1.5),
        "agreement": (1.0, 0, 6),
        "latest_users": (150, 100, 2000),
        "window": (4, 2, 50),
        "latest_items": (5, 3, 50),
        "distance_exponent": (0.4, 0, 2),
    }.items()
}


def search(algorithm: str, timed: bool, judge: Judge, graph: Snapshot) -> None:
    """Put candidates to the judge, which keeps the record. `trend` and `recency` are tried only
    if `timed`."""
    trends = TRENDS if timed else TRENDS[:1]
    usual = {"algorithm": algorithm, **ALGORITHMS[algorithm].defaults}
    if algorithm == "diffusion":
        _search_diffusion(timed, trends, judge, graph)
    elif algorithm == "ordered":
        coarse = _at_each_lambda(usual, steps(0, 0.8, 0.1), trends[:5], judge)
        take_turns([pattern_search(coarse, ORDERED_AXES)])
    else:
        grid = ALGORITHMS[algorithm].tuned_over
        has_sources = formula_of(usual).is_personal
        points = [
            with_nonzero(usual | dict(zip(grid, values, strict=True)), recency=recency)
            for recency in (RECENCIES if timed and has_sources else RECENCIES[:1])
            for values in itertools.product(*grid.values())
        ]
        for _, group in itertools.groupby(points, lambda point: formula_of(point).walk):
            _sweep(list(group), trends, judge)


def with_nonzero(scoring: Parameters, **values: float) -> Parameters:
    return {**scoring, **{name: value for name, value in values.items() if value}}


def _sweep(points: list[Any], trends: list[float], judge: Judge, refined: bool = True) -> float:
    """The best of points that share a walk, with any trend; then λ in finer steps around it."""
    grid = [with_nonzero(point, trend=trend) for trend in trends for point in points]
    scores = judge(grid)
    best = grid[int(np.argmax(scores))]
    if refined and len({point.get("lambda") for point in points}) > 1:
        nearby = [round(best["lambda"] + step / 100, 2) for step in (-4, -3, -2, -1, 1, 2, 3, 4)]
        scores += judge([{**best, "lambda": value} for value in nearby if value >= 0])
    return max(scores)


def _at_each_lambda(
    base: Parameters, lambdas: list[float], trends: list[float], judge: Judge
) -> Callable[[Point], float]:
    def value_of(point: Point) -> float:
        points = [{**base, **point, "lambda": value} for value in lambdas]
        return _sweep(points, trends, judge, refined=False)

    return value_of


def _search_diffusion(timed: bool, trends: list[float], judge: Judge, graph: Snapshot) -> None:
    """Two searches take turns: one sharpens similar users, the other subtracts a second order."""
    base = {"algorithm": "diffusion", "sharpness": 1.0, "second_order": 0.0}
    links = csr_array((np.ones(graph.links, np.float32), graph.pairs()))
    sharpened = _at_each_lambda(base, steps(0, 1, 0.05), trends[::2], judge)

    def second_order(point: Point) -> float:
        scoring: dict[str, Any] = base | point
        # The second pass is as much stronger than the first as W's largest eigenvalue.
        weight = -scoring.pop("damping") / _largest_eigenvalue(links, point)
        scoring["second_order"] = float(f"{max(weight, -2):.4g}")
        return max(judge([with_nonzero(scoring, trend=trend) for trend in trends]))

    exponents = {"user_exponent": 1.0, "source_exponent": 0.0}
    sharpened(exponents)  # plain BHC, which the result must at least match
    recency = RECENCY if timed else {}
    take_turns(
        pattern_search(value_of, axes | recency)
        for value_of, axes in ((sharpened, _SHARPENED), (second_order, _SECOND_ORDER))
    )


def _largest_eigenvalue(links: csr_array, point: Point) -> float:
    by_user = np.maximum(links.sum(axis=1), 1) ** -point["user_exponent"]
    by_item = np.maximum(links.sum(axis=0), 1) ** -(point["lambda"] + point["source_exponent"])
    heat, growth = np.ones(links.shape[1], np.float32) / links.shape[1], 1.0
    for _ in range(6):
        heat = links.T @ (links @ heat * by_user) * by_item
        growth = float(heat.sum())
        heat /= growth
    return growth
