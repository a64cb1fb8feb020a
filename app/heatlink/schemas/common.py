"""Ids, times, paging and problems."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache
from typing import Annotated, Any, get_args, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    StringConstraints,
    WithJsonSchema,
    WrapValidator,
    model_validator,
)

from heatlink import times

MAX_ID_LENGTH = 256
MAX_LIST, MAX_FIELDS = 10_000, 100
UNFIT_CHARACTERS = "\x00-\x1f\x7f-\x9f"
_UNFIT = re.compile(f"[{UNFIT_CHARACTERS}\ud800-\udfff]")


def check_id(value: object) -> str:
    if type(value) is int:
        value = str(value)
    if not isinstance(value, str):
        raise ValueError("an id is text or an integer")
    if not 0 < len(value) <= MAX_ID_LENGTH:
        raise ValueError(f"an id has 1 to {MAX_ID_LENGTH} characters, not {len(value)}")
    if value in (".", ".."):
        raise ValueError("an id cannot be '.' or '..', which no URL can carry")
    if _UNFIT.search(value):
        raise ValueError("an id must be valid Unicode with no control characters")
    return value


def _check_time(value: object, parse: Callable[[object], datetime]) -> datetime:
    moment = parse(value)
    if times.to_micros(moment) < times.EARLIEST_UNIX and "-" not in str(value)[1:]:
        raise ValueError(
            "a number is read as Unix time, and must lie in 1980 or later; "
            "write a time such as 2024-01-31T12:00:00Z"
        )
    if not times.EARLIEST <= times.to_micros(moment) < times.LATEST:
        raise ValueError("a time must lie in the years 1900 to 2169")
    return moment


_ID_TEXT = {"type": "string", "minLength": 1, "maxLength": MAX_ID_LENGTH}
Id = Annotated[
    str, PlainValidator(check_id), WithJsonSchema({"anyOf": [_ID_TEXT, {"type": "integer"}]})
]
TextId = Annotated[str, PlainValidator(check_id), WithJsonSchema(_ID_TEXT)]
Time = Annotated[datetime, WrapValidator(_check_time)]
Text = Annotated[str, StringConstraints(max_length=2000, pattern=r"^[^\x00]*$")]
DatasetName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]


class Input(BaseModel):
    """What callers send. An unknown field is an error, so a typo never passes silently."""

    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, serialize_by_alias=True
    )

    @model_validator(mode="before")
    @classmethod
    def _has_few_fields(cls, given: Any) -> Any:
        """Each unknown field would make an error of its own, at far more than its own size."""
        if isinstance(given, dict) and len(given) > MAX_FIELDS:
            raise ValueError(f"{len(given):,} fields are more than there are; see /docs")
        return given


class Output(BaseModel):
    """What the service answers. Later releases may add fields."""

    model_config = ConfigDict(use_attribute_docstrings=True, serialize_by_alias=True)


class Paging(Input):
    limit: int = Field(100, ge=1, le=1000)
    cursor: Annotated[str, StringConstraints(pattern=r"^[\w.-]{1,100}$")] | None = None
    """The `next` of the page before."""


class Fresh(Input):
    min_version: int = Field(0, ge=0)
    """Waits until this process has reached that version, or answers 503."""


class KeyPaging(Paging, Fresh):
    cursor: Annotated[str, StringConstraints(pattern=r"^[0-9]{1,9}$")] | None = None
    """The `next` of the page before."""

    @property
    def after(self) -> int:
        return -1 if self.cursor is None else int(self.cursor)


class Search(KeyPaging):
    q: Text = ""
    """Text to find in the id or title, in any case. An exact id comes first."""


class Problem(Output):
    """An error, as RFC 9457 describes it."""

    type: str
    title: str
    status: int
    detail: str
    """The cause, and how to mend it."""


class Versioned(Output):
    version: int
    """The dataset's version. Pass it as `min_version` to read this write from any replica."""


@cache
def repeatable_fields(model: type[BaseModel]) -> set[str]:
    def is_list(annotation: Any) -> bool:
        return get_origin(annotation) is list or any(map(is_list, get_args(annotation)))

    return {name for name, field in model.model_fields.items() if is_list(field.annotation)}


def describe_errors(errors: Sequence[Any]) -> str:
    """Pydantic's errors in a sentence each, such as `body.links[3].user: Field required.`"""
    sentences = []
    for error in errors[:5]:
        place = "".join(f"[{p}]" if isinstance(p, int) else f".{p[:60]}" for p in error["loc"])[1:]
        message = error["msg"].removeprefix("Value error, ")
        if error["type"] == "extra_forbidden":
            message = "there is no such option; check its spelling"
        sentences.append(f"{place}: {message}." if place else f"{message}.")
    if len(errors) > 5:
        sentences.append(f"There are {len(errors) - 5} more errors.")
    return " ".join(sentences)


class Rights(Output):
    can_write: bool
