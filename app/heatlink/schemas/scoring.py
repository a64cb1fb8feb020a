"""An algorithm with its parameters."""

from functools import cached_property
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from heatlink.schemas.common import Input

Algorithm = Literal[
    "bhc", "heat", "mass", "hybrid", "heter_nbi", "whc", "ho_cf", "diffusion", "popular"
]

# Each algorithm's parameters, with their defaults. All of them also take `trend`.
PARAMETERS: dict[str, dict[str, Any]] = {
    "bhc": {"lambda": 0.5},
    "heat": {},
    "mass": {},
    "hybrid": {"lambda": 0.5},
    "heter_nbi": {"theta": -0.8},
    "whc": {"lambda": 0.15},
    "ho_cf": {"second_order": -0.75},
    "diffusion": {
        "lambda": 0.5,
        "user_exponent": 1.0,
        "source_exponent": 0.0,
        "sharpness": 1.0,
        "second_order": 0.0,
    },
    "popular": {"recent": False},
}


class Scoring(Input):
    algorithm: Algorithm | None = None
    """With no scoring option at all, the dataset's defaults apply; otherwise this is `bhc`."""
    lambda_: float | None = Field(None, alias="lambda", ge=0, le=2)
    """In `bhc` and `diffusion`, 0 favours popular items and 1 niche ones."""
    theta: float | None = Field(None, ge=-2, le=2)
    """`heter_nbi`: a source item weighs its degree to this power."""
    user_exponent: float | None = Field(None, ge=-1, le=3)
    """`diffusion`: how much users with many links are discounted."""
    source_exponent: float | None = Field(None, ge=-1, le=3)
    """`diffusion`: how much popular source items are discounted."""
    sharpness: float | None = Field(None, ge=0.1, le=8)
    """`diffusion`: above 1, the most similar users count for more."""
    second_order: float | None = Field(None, ge=-2, le=2)
    """`ho_cf` and `diffusion`: the weight of a second pass."""
    recent: bool | None = None
    """`popular`: rank by recent links first."""
    trend: float | None = Field(None, ge=0, le=4)
    """Above 0, favours items whose links are recent."""

    @cached_property
    def given(self) -> dict[str, Any]:
        """The scoring options that are set, as the API spells them."""
        values = self.__dict__
        return {
            _KEYS[n]: values[n]
            for n in self.model_fields_set
            if n in _KEYS and values[n] is not None
        }

    @cached_property
    def resolved(self) -> dict[str, Any]:
        """The algorithm and every parameter that it takes."""
        algorithm = self.given.get("algorithm", "bhc")
        return {"algorithm": algorithm} | PARAMETERS[algorithm] | self.given

    @model_validator(mode="after")
    def _parameters_fit_the_algorithm(self) -> Self:
        scoring = self.resolved
        algorithm = scoring["algorithm"]
        for key in scoring.keys() - {"algorithm", "trend", *PARAMETERS[algorithm]}:
            takers = " or ".join(name for name, keys in PARAMETERS.items() if key in keys)
            raise ValueError(f"{algorithm} takes no {key}; drop it, or set algorithm to {takers}")
        if scoring.get("second_order") and scoring.get("sharpness", 1) != 1:
            raise ValueError("second_order needs a sharpness of 1; drop one of the two")
        return self


_KEYS = {name: field.alias or name for name, field in Scoring.model_fields.items()}
