"""The diffusion family: one formula, and the exponents that each named algorithm gives it.

With `a[l,α]` 1 where user l is linked to item α, and k a node's degree, for source items S:

    warmth[l] = k_l^-b · Σ_{β∈S} a[l,β] · k_β^-c
    score[α]  = k_α^-a · Σ_l a[l,α] · warmth[l]^q

Calling that W(f), a second order makes it W(f) + h·W(W(f)). A trend τ multiplies the score by
((recent links + 0.1) / (degree + 5))^τ.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from numba.extending import register_jitable

RECENT_PRIOR = 0.1
DEGREE_PRIOR = 5.0

DIFFUSION, BY_DEGREE, BY_RECENT = 0, 1, 2


class Formula(NamedTuple):
    a: float = 0.0
    b: float = 1.0
    c: float = 0.0
    q: float = 1.0
    h: float = 0.0
    trend: float = 0.0
    kind: int = DIFFUSION

    @property
    def walk(self) -> "Formula":
        """The part that decides the heat. Formulas that share it can share one walk."""
        return self._replace(a=self.a if self.h else 0.0, trend=0.0)


@register_jitable
def uses_rows(f: Formula) -> bool:
    """Whether the heat is a sum of rows of C = Aᵀ·diag(1/k)·A."""
    return f.b == 1 and f.c == 0 and f.q == 1 and f.h == 0 and f.kind == DIFFUSION


_FORMULAS: dict[str, Callable[[Mapping[str, Any]], Formula]] = {
    "bhc": lambda p: Formula(a=p["lambda"]),
    "heat": lambda p: Formula(a=1.0),
    "mass": lambda p: Formula(c=1.0),
    "hybrid": lambda p: Formula(a=1 - p["lambda"], c=p["lambda"]),
    "heter_nbi": lambda p: Formula(c=1 - p["theta"]),
    "whc": lambda p: Formula(a=1 - p["lambda"], b=1 - 2 * p["lambda"], c=-p["lambda"]),
    "ho_cf": lambda p: Formula(c=1.0, h=p["second_order"]),
    "diffusion": lambda p: Formula(
        p["lambda"], p["user_exponent"], p["source_exponent"], p["sharpness"], p["second_order"]
    ),
    "popular": lambda p: Formula(kind=BY_RECENT if p["recent"] else BY_DEGREE),
}


def formula_of(scoring: Mapping[str, Any]) -> Formula:
    """`scoring` names an algorithm and gives each of its parameters, as the API spells them."""
    return _formula_of(*scoring.items())


@lru_cache(maxsize=4096)
def _formula_of(*parameters: tuple[str, Any]) -> Formula:
    scoring = dict(parameters)
    formula = _FORMULAS[scoring["algorithm"]](scoring)._replace(trend=scoring.get("trend", 0.0))
    return Formula._make((*map(float, formula[:-1]), formula.kind))
