"""The little languages of `where`, `boost` and `max_per`, and what they mean for one item."""

import operator
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, StringConstraints

Values = tuple[str | float, ...]
"""An item's values of one field: none if it lacks the field, and several for a list."""

OWN_FIELDS = ("category", "id")
LEAST_BOOST, MOST_BOOST = 0.001, 1000
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_CONDITION = re.compile(r"\s*([^=!<>]*[^=!<>\s])\s*(!=|<=|>=|=|<|>)\s*([^=<>\s].*)", re.S)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.A)
_FLAGS = {"true": 1.0, "false": 0.0, "1": 1.0, "0": 0.0}  # shops write either
_EXACT = 1 << 53  # a larger integer is compared as text, since a float would round it


def number_in(text: str) -> float | None:
    return float(text) if _NUMBER.fullmatch(text) else None


def values_of(attribute: Any) -> Values:
    """Booleans become the text by which conditions name them. An object has no value."""
    if type(attribute) is str or type(attribute) is float:
        return (attribute,)
    if isinstance(attribute, list):
        return tuple(dict.fromkeys(value for part in attribute for value in values_of(part)))
    if isinstance(attribute, bool):
        return ("true" if attribute else "false",)
    if isinstance(attribute, int):
        return (attribute if abs(attribute) < _EXACT else str(attribute),)
    return ()


class Condition(NamedTuple):
    field: str
    comparison: str
    """Never `!=`, which is `=` negated."""
    text: str
    number: float | None
    is_negated: bool = False

    @classmethod
    def equal(cls, field: str, value: str | float, is_negated: bool = False) -> Condition:
        return cls(field, "=", str(value), number_in(str(value)), is_negated)

    @staticmethod
    @lru_cache(maxsize=4096)
    def parse(written: str) -> Condition:
        if not (match := _CONDITION.fullmatch(written)):
            raise ValueError(
                "write a field, then one of = != < <= > >=, then a value, as in price<5"
            )
        field, sign, text = match[1], match[2], match[3].rstrip()
        comparison, number = sign.removeprefix("!"), number_in(text)
        if comparison == "=":
            number = _FLAGS.get(text.lower(), number)
        return Condition(field, comparison, text, number, sign == "!=")

    def holds(self, values: Values) -> bool:
        return any(map(self._matches, values)) != self.is_negated

    def _matches(self, value: str | float) -> bool:
        compare = COMPARISONS[self.comparison]
        if not isinstance(value, str):
            return self.number is not None and compare(value, self.number)
        if self.comparison == "=":
            if value == self.text or self.number is None or self.field in OWN_FIELDS:
                return value == self.text
            # 6.50 is 6.5, but 007 is not 7.
            return self.number == (number_in(value) if "." in value else _FLAGS.get(value))
        if self.number is None:
            return bool(compare(value, self.text))
        return (number := number_in(value)) is not None and compare(number, self.number)


class Boost(NamedTuple):
    condition: Condition
    factor: float

    @classmethod
    def parse(cls, written: str) -> Boost:
        condition, _, factor = written.rpartition(":")
        if not (
            condition and LEAST_BOOST <= (number := number_in(factor.strip()) or 0) <= MOST_BOOST
        ):
            raise ValueError(
                f"write a condition, a colon, and a factor from {LEAST_BOOST} to {MOST_BOOST}, "
                "as in brand=acme:1.5"
            )
        return cls(Condition.parse(condition), number)


class Quota(NamedTuple):
    field: str
    most: int

    @classmethod
    def parse(cls, written: str) -> Quota:
        if not (match := re.fullmatch(r"\s*(.*\S)\s*:\s*([1-9][0-9]{0,5})\s*", written)):
            raise ValueError("write a field, a colon, and a whole number from 1, as in brand:2")
        return cls(match[1], int(match[2]))


class Rules(NamedTuple):
    """What decides each item's eligibility and boost, as a value to keep results under."""

    choices: tuple[tuple[Condition, ...], ...] = ()
    """An item must meet one condition of each. Those of one choice are about one field."""
    boosts: tuple[Boost, ...] = ()
    only: frozenset[str] | None = None
    min_degree: int = 0

    def __and__(self, other: Rules) -> Rules:
        named = [only for only in (self.only, other.only) if only is not None]
        only = frozenset.intersection(*named) if named else None
        least = max(self.min_degree, other.min_degree)
        return Rules(self.choices + other.choices, self.boosts + other.boosts, only, least)


def _checked_by(parse: Callable[[str], object]) -> AfterValidator:
    def check(written: str) -> str:
        parse(written)
        return written

    return AfterValidator(check)


_Written = Annotated[str, StringConstraints(max_length=500, pattern=r"^[^\x00]*$")]
ConditionText = Annotated[_Written, _checked_by(Condition.parse)]
BoostText = Annotated[_Written, _checked_by(Boost.parse)]
QuotaText = Annotated[_Written, _checked_by(Quota.parse)]
