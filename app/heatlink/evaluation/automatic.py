"""The search that a dataset makes by itself: over every form that is fast to serve."""

import itertools
from collections.abc import Iterable, Mapping

import numpy as np

from heatlink.evaluation.costs import REQUEST, Costs
from heatlink.evaluation.patterns import Axis, Point, Search, pattern_search, take_turns
from heatlink.evaluation.tuning import ORDERED_AXES, RECENCY, Judge, with_nonzero
from heatlink.scoring.algorithms import ALGORITHMS, Parameters, formula_of, steps

# 1% of accuracy is worth a tenth more diversity, or a request that costs a fifth less.
DIVERSITY_EXPONENT, COST_EXPONENT = 0.1, 0.05
MIN_GAIN_TO_MOVE = 0.01  # less is mostly chance
PATIENCE = 0.5
LAMBDA_STEP, TREND_STEP = 0.1, 0.25
LambdaAndTrend = tuple[float, float]

_CACHED = {"source_exponent": Axis(0.25, 0.25, -0.5, 1.5)}
_WALKED = {"user_exponent": Axis(1.0, 0.3, 0, 2), "sharpness": Axis(1.0, 0.5, 1, 4)}


def preference(scoring: Parameters, diversity: float, costs: Costs) -> float:
    """What a candidate's accuracy is multiplied by, so that of two that are about as accurate the
    more personal and varied wins, or else the cheaper."""
    cost = 1 + costs.of_list(formula_of(scoring)) / REQUEST
    return float(diversity**DIVERSITY_EXPONENT * cost**-COST_EXPONENT)


def search(timed: bool, judge: Judge, costs: Costs) -> None:
    """The whole history and, if `timed`, the ordered walk take turns, until one falls behind."""
    axes = (RECENCY if timed else {}) | _CACHED | _WALKED
    searches = [_Form("diffusion", timed, judge, costs).search(axes, (1, 0.5))]
    if timed:
        searches.insert(0, _Form("ordered", timed, judge, costs).search(ORDERED_AXES, (1,)))
    take_turns(searches, PATIENCE)


class _Form:
    """One algorithm, at the best λ and trend for each point of its other parameters."""

    def __init__(self, algorithm: str, timed: bool, judge: Judge, costs: Costs) -> None:
        self._usual = {"algorithm": algorithm, **ALGORITHMS[algorithm].defaults}
        self._timed, self._judge, self._costs = timed, judge, costs
        self._value, self._best = -np.inf, self._usual

    def search(self, axes: Mapping[str, Axis], scales: Iterable[float]) -> Search:
        yield from pattern_search(self._value_of, axes, scales, MIN_GAIN_TO_MOVE)
        if self._value > -np.inf:
            self._sweep(self._best, self._around_best(scale=0.5))

    def _value_of(self, point: Point) -> float:
        """Tries the whole grid at first, and later only near the best, since each takes time."""
        scoring = _simplest(self._usual | point)
        if not self._costs.is_fast(formula_of(scoring)):
            return -np.inf
        if self._value > -np.inf:
            return self._sweep(scoring, self._around_best(scale=1))
        trends = steps(0, 1.25 if self._timed else 0, TREND_STEP)
        return self._sweep(scoring, list(itertools.product(steps(0, 1.2, LAMBDA_STEP), trends)))

    def _around_best(self, scale: float) -> list[LambdaAndTrend]:
        lambda_steps, trend_steps = (2, 1) if self._timed else (4, 0)
        lambdas = _around(self._best["lambda"], scale * LAMBDA_STEP, lambda_steps)
        trends = _around(self._best.get("trend", 0), scale * TREND_STEP, trend_steps)
        return list(itertools.product(lambdas, trends))

    def _sweep(self, scoring: Parameters, scalings: list[LambdaAndTrend]) -> float:
        rest = {name: value for name, value in scoring.items() if name != "trend"}
        candidates = [with_nonzero(rest | {"lambda": a}, trend=trend) for a, trend in scalings]
        values = self._judge(candidates)
        if max(values) > self._value:
            self._value, self._best = max(values), dict(candidates[int(np.argmax(values))])
        return max(values)


def _around(centre: float, step: float, count: int) -> list[float]:
    values = steps(centre - count * step, centre + count * step, step)
    return [abs(value) for value in values if 0 <= value <= 2]  # never -0.0


def _simplest(scoring: Parameters) -> dict[str, float | str]:
    """Under the name `bhc` where it is that."""
    plain = {"algorithm": "bhc", "lambda": scoring["lambda"]}
    plain = dict(with_nonzero(plain, recency=scoring.get("recency", 0)))
    return plain if formula_of(plain) == formula_of(scoring) else dict(scoring)
