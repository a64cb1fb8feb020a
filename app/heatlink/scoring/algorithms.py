"""Every algorithm and parameter. The schemas, the tuner, the command line and the console read
them from here. This module loads no Numba, since the client imports it."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from heatlink.scoring.formula import BY_DEGREE, BY_RECENT, ORDERED, OVERLAP, OWN, Formula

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
    """The parameters that it takes, besides those in FOR_EVERY_ALGORITHM."""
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
    "latest_items": Parameter("How many of the user's latest items are sources.", 1, 100, int),
    "latest_users": Parameter(
        "How many of the latest source's latest users to visit.", 1, 2000, int
    ),
    "window": Parameter("How far from a source an item may lie in a user's history.", 1, 50, int),
    "distance_exponent": Parameter("How much the further items are discounted.", 0, 3),
    "backward": Parameter("The weight of an item that came before the source.", 0, 1),
    "agreement": Parameter("Favours users who came to a source as this user did.", 0, 10),
    "evidence": Parameter("The higher, the more shared users an item needs.", 0, 1000),
    "minutes": Parameter("How far apart in time two links of one visit may be.", 0.01, 525_600),
    "recent": Parameter("Rank by recent links first.", type=bool),
    "trend": Parameter("Above 0, favours items whose links are recent.", 0, 4),
    "recency": Parameter("Above 0, the user's latest links count for more.", 0, 4),
}
FOR_EVERY_ALGORITHM = ("trend", "recency")


def _as_named(parameters: Parameters, **fields: int) -> Formula:
    """For an algorithm whose parameters are the formula's fields."""
    named = {name: value for name, value in parameters.items() if name in Formula._fields}
    return Formula(item_exponent=parameters["lambda"], **named, **fields)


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
        _as_named,
    ),
    "ordered": Algorithm(  # the tuner has a search for this too
        "What others went on to, from the user's latest items",
        {"lambda": 0.1, "user_exponent": 0.1, "source_exponent": 0.6, "recency": 1.0}
        | {"latest_items": 10, "latest_users": 400, "window": 10}
        | {"distance_exponent": 0.5, "backward": 0.3, "agreement": 1.5},
        lambda p: _as_named(p, kind=ORDERED),
    ),
    "overlap": Algorithm(
        "Items that share many users with the sources",
        {"lambda": 0.75, "user_exponent": 0.25, "source_exponent": 0.5}
        | {"latest_items": 10, "latest_users": 500, "evidence": 5.0},
        lambda p: _as_named(p, kind=OVERLAP),
        {"lambda": steps(0, 1, 0.05)},
    ),
    "together": Algorithm(
        "Items linked in the same visit or order as the sources",
        {"lambda": 0.3, "user_exponent": 0.25, "source_exponent": 0.5}
        | {"latest_items": 10, "latest_users": 1000, "evidence": 5.0, "minutes": 30.0},
        lambda p: _as_named(p, kind=OVERLAP),
        {"lambda": steps(0, 1, 0.05)},
    ),
    "again": Algorithm(
        "The user's own items, by how likely they are to want them again",
        {"trend": 0.5, "recency": 0.1},
        lambda p: Formula(item_exponent=-0.2, kind=OWN),
    ),
    "popular": Algorithm(
        "By degree, or by recent links",
        {"recent": False},
        lambda p: Formula(kind=BY_RECENT if p["recent"] else BY_DEGREE),
        {"recent": [False, True]},
    ),
}


def in_brief(scoring: Parameters) -> dict[str, Any]:
    """What to show of some parameters: λ, and the others that differ from the algorithm's own."""
    usual = {"trend": 0, "recency": 0, **ALGORITHMS[scoring["algorithm"]].defaults, "lambda": None}
    return {n: value for n, value in scoring.items() if n != "algorithm" and value != usual.get(n)}


def formula_of(parameters: Parameters) -> Formula:
    return _formula_of(*parameters.items())


@lru_cache(maxsize=4096)
def _formula_of(*given: tuple[str, Any]) -> Formula:
    parameters = dict(given)
    formula = ALGORITHMS[parameters["algorithm"]].formula(parameters)
    formula = formula._replace(**{n: parameters[n] for n in FOR_EVERY_ALGORITHM if n in parameters})
    # The kernels are compiled for the types of the fields' defaults.
    return Formula._make(
        type(usual)(value) for usual, value in zip(Formula(), formula, strict=True)
    )
