"""Every algorithm and parameter. The schemas, the tuner, the command line and the console read
them from here. This module loads no Numba, since the client imports it."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from heatlink.scoring.formula import BY_DEGREE, BY_RECENT, Formula

Parameters = Mapping[str, Any]
"""An `algorithm` and each of its parameters, as the API spells them."""


class Parameter(NamedTuple):
    description: str
    least: float | None = None
    most: float | None = None
    type: type = float


class Algorithm(NamedTuple):
    description: str
    defaults: Parameters
    """The parameters that it takes, besides `trend`, which all take."""
    formula: Callable[[Parameters], Formula]
    tuned_over: Mapping[str, Sequence[Any]] = {}
    """A tuning tries every combination of these values."""


def steps(low: float, high: float, step: float) -> list[float]:
    return [round(low + n * step, 9) for n in range(round((high - low) / step) + 1)]


PARAMETERS = {
    "lambda": Parameter(
        "0 favours popular items and 1 niche ones; in `hybrid` and `whc`, the reverse.", 0, 2
    ),
    "theta": Parameter("A source item weighs its degree to this power.", -2, 2),
    "user_exponent": Parameter("How much users with many links are discounted.", -1, 3),
    "source_exponent": Parameter("How much popular source items are discounted.", -1, 3),
    "sharpness": Parameter("Above 1, the most similar users count for more.", 0.1, 8),
    "second_order": Parameter("The weight of a second pass.", -2, 2),
    "recent": Parameter("Rank by recent links first.", type=bool),
    "trend": Parameter("Above 0, favours items whose links are recent.", 0, 4),
}

ALGORITHMS = {
    "bhc": Algorithm(
        "Biased heat conduction",
        {"lambda": 0.5},
        lambda p: Formula(item_exponent=p["lambda"]),
        {"lambda": steps(0, 1.2, 0.05)},
    ),
    "heat": Algorithm("Heat conduction", {}, lambda p: Formula(item_exponent=1)),
    "mass": Algorithm("Mass diffusion", {}, lambda p: Formula(source_exponent=1)),
    "hybrid": Algorithm(
        "From heat conduction, at λ = 0, to mass diffusion",
        {"lambda": 0.5},
        lambda p: Formula(item_exponent=1 - p["lambda"], source_exponent=p["lambda"]),
        {"lambda": steps(0, 1, 0.1)},
    ),
    "heter_nbi": Algorithm(
        "Mass diffusion from unequal sources",
        {"theta": -0.8},
        lambda p: Formula(source_exponent=1 - p["theta"]),
        {"theta": [*steps(-1.2, 0, 0.2), 0.25, 0.5, 1]},
    ),
    "whc": Algorithm(
        "Weighted heat conduction",
        {"lambda": 0.15},
        lambda p: Formula(
            item_exponent=1 - p["lambda"],
            user_exponent=1 - 2 * p["lambda"],
            source_exponent=-p["lambda"],
        ),
        {"lambda": steps(0, 0.5, 0.05)},
    ),
    "ho_cf": Algorithm(
        "Mass diffusion, less a second pass",
        {"second_order": -0.75},
        lambda p: Formula(source_exponent=1, second_order=p["second_order"]),
        {"second_order": [0, -0.3, -0.5, -0.6, -0.7, -0.75, -0.8, -0.9]},
    ),
    "diffusion": Algorithm(  # too many parameters for a grid, so the tuner has a search for it
        "The whole family",
        {"lambda": 0.5, "user_exponent": 1.0, "source_exponent": 0.0}
        | {"sharpness": 1.0, "second_order": 0.0},
        lambda p: Formula(
            p["lambda"], p["user_exponent"], p["source_exponent"], p["sharpness"], p["second_order"]
        ),
    ),
    "popular": Algorithm(
        "By degree, or by recent links",
        {"recent": False},
        lambda p: Formula(kind=BY_RECENT if p["recent"] else BY_DEGREE),
        {"recent": [False, True]},
    ),
}


def formula_of(parameters: Parameters) -> Formula:
    return _formula_of(*parameters.items())


@lru_cache(maxsize=4096)
def _formula_of(*given: tuple[str, Any]) -> Formula:
    parameters = dict(given)
    formula = ALGORITHMS[parameters["algorithm"]].formula(parameters)
    formula = formula._replace(trend=parameters.get("trend", formula.trend))
    # The kernels are compiled for the types of the fields' defaults.
    return Formula._make(
        type(usual)(value) for usual, value in zip(Formula(), formula, strict=True)
    )
