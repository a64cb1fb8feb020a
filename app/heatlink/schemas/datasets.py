"""Datasets, their links and their items."""

from datetime import datetime
from typing import Annotated, Any, Self

import orjson
from pydantic import AfterValidator, Field, StringConstraints, model_validator

from heatlink.schemas.common import MAX_LIST, Id, Input, Output, Text, Time, Versioned
from heatlink.schemas.scoring import Scored, Scoring

MAX_ATTRIBUTES_BYTES = 16_384
MAX_WEIGHT = 1e12
KindName = Annotated[str, StringConstraints(pattern=r"^\w([\w .:-]{0,62}\w)?$")]


class Kind(Input):
    weight: float = Field(1, ge=0.001, le=1000)
    """How much an item counts in the user's own list. An event with no kind counts 1."""
    relist: bool = False
    """Whether an item that a user has only by such kinds may still be listed for them."""


class DeclaredKind(Output):
    weight: float
    relist: bool


class Tuned(Output):
    """The last tuning that looked at the dataset's defaults."""

    at: datetime
    reason: str
    """What was chosen, and why."""
    job: str
    links: int
    """The dataset's size at the time."""
    links_added: int = 0
    """How many links it had ever gained by then."""


class Dataset(Output):
    name: str
    users: int
    items: int
    """Includes catalogue items with no link."""
    links: int
    version: int
    defaults: Scored
    """What a request for a user's list gets, if it has no scoring option."""
    similar_defaults: Scored
    """The same, for similar items and baskets."""
    kinds: dict[str, DeclaredKind]
    auto_tune: bool
    recent_days: float
    tuning: Tuned | None


class DatasetSummary(Output):
    name: str
    links: int
    version: int


class DatasetPage(Output):
    datasets: list[DatasetSummary]
    next: str | None


class DatasetPatch(Input):
    defaults: Scoring | None = None
    """Replaces the defaults, and turns `auto_tune` off."""
    similar_defaults: Scoring | None = None
    """Replaces the defaults of similar items and baskets, which no tuning changes. `{}` resets."""
    kinds: Annotated[dict[KindName, Kind | None], Field(max_length=100)] | None = None
    """Declares kinds of link. The others stay; null drops one that no link has."""
    auto_tune: bool | None = None
    recent_days: float | None = Field(None, gt=0, le=36_500)

    @model_validator(mode="after")
    def _one_owner_of_the_defaults(self) -> Self:
        if self.defaults is not None and self.auto_tune:
            raise ValueError("auto_tune would replace these defaults; send only one of the two")
        return self


class Pair(Input):
    user: Id
    item: Id


class NewLink(Pair):
    timestamp: Time | None = None
    """Now, by default, and at most a day ahead. A time with no zone is UTC."""
    kind: Annotated[str, StringConstraints(min_length=1, max_length=64)] | None = None
    """One of the dataset's `kinds`, or `block` for "not interested" or "returned"."""
    weight: float | None = Field(None, gt=0, le=MAX_WEIGHT)
    """Such as hours, plays or stars: how much the item counts in this user's own list."""
    via: Annotated[str, StringConstraints(max_length=6000)] | None = None
    """The `list_id` of the list that led to it."""


class NewLinks(Input):
    links: list[NewLink] = Field(
        max_length=MAX_LIST, fail_fast=True, examples=[[{"user": "user-1", "item": "item-1"}]]
    )


class Added(Versioned):
    added: int
    existing: int


class LinkDeletion(Input):
    links: Annotated[list[Pair], Field(max_length=MAX_LIST, fail_fast=True)] | None = None
    before: Time | None = None
    """Every link last seen earlier. Links with no time stay."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.links is None) == (self.before is None):
            raise ValueError("give either links or before")
        return self


class Removed(Versioned):
    removed: int
    """The number of links removed."""


class Merge(Input):
    into: Id


class Link(Output):
    user: str
    item: str
    title: str | None
    first_at: datetime | None
    last_at: datetime | None
    kind: str | None
    """The weightiest that it has had."""
    weight: float | None
    count: int
    """How many times it happened."""


class LinkPage(Output):
    links: list[Link]
    next: str | None


def _check_attributes(attributes: dict[str, Any]) -> dict[str, Any]:
    try:
        text = orjson.dumps(attributes)
    except orjson.JSONEncodeError as error:
        raise ValueError(f"these attributes cannot be stored: {error}") from None
    if len(text) > MAX_ATTRIBUTES_BYTES:
        raise ValueError(f"an item's attributes may take {MAX_ATTRIBUTES_BYTES:,} bytes as JSON")
    return attributes


class ItemFields(Input):
    """A field left out keeps its value; null clears it."""

    id: Id
    title: Text | None = None
    categories: Annotated[list[Id], Field(max_length=100, fail_fast=True)] | None = None
    hidden: bool | None = None
    """A hidden item conducts heat, but is never listed."""
    attributes: Annotated[dict[str, Any], AfterValidator(_check_attributes)] | None = None
    """These merge with the stored ones, key by key. A null value clears its key."""


class ItemUpdates(Input):
    items: list[ItemFields] = Field(
        max_length=MAX_LIST, fail_fast=True, examples=[[{"id": "item-1", "title": "Teapot"}]]
    )


class Item(Output):
    id: str
    title: str | None
    categories: list[str]
    hidden: bool
    attributes: dict[str, Any]
    degree: int


class ItemPage(Output):
    items: list[Item]
    next: str | None


class User(Output):
    id: str
    degree: int


class UserPage(Output):
    users: list[User]
    next: str | None


class DegreeCount(Output):
    degree: int
    """The least degree in this bin, which ends before twice that."""
    count: int


class Degrees(Output):
    users: list[DegreeCount]
    items: list[DegreeCount]


class TokenRequest(Input):
    user: Id
    expires_in: int = Field(3600, ge=1, le=86_400)
    """Seconds."""


class Token(Output):
    token: str
    expires_at: datetime
