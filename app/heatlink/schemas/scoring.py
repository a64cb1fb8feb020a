"""An algorithm with its parameters."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import BaseModel, Field, create_model, model_validator

from heatlink.schemas.common import Input, Output
from heatlink.scoring.algorithms import ALGORITHMS, FOR_EVERY_ALGORITHM, PARAMETERS


def _takers(parameter: str) -> list[str]:
    if parameter in FOR_EVERY_ALGORITHM:
        return ["every algorithm"]
    return [name for name, algorithm in ALGORITHMS.items() if parameter in algorithm.defaults]


def _with_parameters(base: type[BaseModel], **fields: Any) -> type[BaseModel]:
    """A model with a field for each declared parameter. In Python, `lambda` is `lambda_`."""
    for name, (description, least, most, kind) in PARAMETERS.items():
        description += f" For {', '.join(_takers(name))}."
        field = Field(None, alias=name, ge=least, le=most, description=description)
        fields[f"{name}_" if name == "lambda" else name] = (kind | None, field)
    return create_model(f"{base.__name__}Parameters", __base__=base, **fields)


if TYPE_CHECKING:
    AlgorithmName = str

    class _Given(Input):
        algorithm: str | None = None

    class _Used(Output):
        algorithm: str

        def __getattr__(self, parameter: str) -> Any: ...

else:
    AlgorithmName = Literal[tuple(ALGORITHMS)]
    _DEFAULTS = "With no scoring option, the dataset's defaults apply; otherwise this is `bhc`."
    _Given = _with_parameters(
        Input, algorithm=(AlgorithmName | None, Field(None, description=_DEFAULTS))
    )
    _Used = _with_parameters(Output, algorithm=AlgorithmName)


class Scored(_Used):
    """An algorithm and its parameters, as they were used."""


class AlgorithmFacts(Output):
    name: AlgorithmName
    description: str
    defaults: dict[str, Any]
    """Its parameters, besides `trend` and `recency`, which every algorithm takes."""


class Algorithms(Output):
    algorithms: list[AlgorithmFacts]


class Scoring(_Given):
    @cached_property
    def given(self) -> dict[str, Any]:
        """The scoring options that are set, as the API spells them."""
        values, names = self.__dict__, {"algorithm", *self.model_fields_set}
        return {_KEYS[n]: values[n] for n in names if n in _KEYS and values[n] is not None}

    @cached_property
    def resolved(self) -> dict[str, Any]:
        """The algorithm and every parameter that it takes."""
        algorithm = self.given.get("algorithm", "bhc")
        return {"algorithm": algorithm} | dict(ALGORITHMS[algorithm].defaults) | self.given

    @property
    def stands_alone(self) -> bool:
        """Whether the algorithm is known from these options, without those that they add to."""
        return True

    @model_validator(mode="after")
    def _parameters_fit_the_algorithm(self) -> Self:
        if self.stands_alone or "algorithm" in self.given:
            _check_fit(self.resolved, self.given)
        return self


def layered(
    base: Mapping[str, Any], saved: Mapping[str, Any], given: Mapping[str, Any]
) -> dict[str, Any]:
    """The `base`, with single values replaced by `saved` ones and then by `given` ones.

    An algorithm that either names starts from its own defaults. Saved parameters that it does not
    take are dropped, since a tuning or a request may have changed it.
    """
    if named := given.get("algorithm") or saved.get("algorithm"):
        base = {"algorithm": named, **ALGORITHMS[named].defaults}
    taken = _parameters_of(base["algorithm"])
    scoring = {**base, **{name: value for name, value in saved.items() if name in taken}, **given}
    _check_fit(scoring, given)
    return scoring


def _parameters_of(algorithm: str) -> set[str]:
    return {*FOR_EVERY_ALGORITHM, *ALGORITHMS[algorithm].defaults}


def _check_fit(scoring: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    algorithm = scoring["algorithm"]
    for key in given.keys() - {"algorithm", *_parameters_of(algorithm)}:
        takers = " or ".join(_takers(key))
        raise ValueError(f"{algorithm} takes no {key}; drop it, or set algorithm to {takers}")
    if scoring.get("second_order") and scoring.get("sharpness", 1) != 1:
        raise ValueError("second_order needs a sharpness of 1; drop one of the two")


_KEYS = {name: field.alias or name for name, field in Scoring.model_fields.items()}
