"""Asking for lists, and the lists."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from heatlink.schemas.common import (
    MAX_LIST,
    DatasetName,
    Fresh,
    Id,
    Input,
    Output,
    repeatable_fields,
)
from heatlink.schemas.rules import (
    OWN_FIELDS,
    Boost,
    BoostText,
    Condition,
    ConditionText,
    Quota,
    QuotaText,
    Rules,
)
from heatlink.schemas.scoring import Scored, Scoring

Ids = Annotated[list[Id], Field(max_length=MAX_LIST, fail_fast=True)]
MAX_BATCH_ITEMS = 100_000
MAX_RULES = 50
Categories = Annotated[list[Id], Field(max_length=100, fail_fast=True)]


class Shaping(Input):
    """What may be listed, and what is put forward. Evaluations take these too."""

    exclude: Ids = Field([])
    """Items to leave out."""
    only: Ids | None = None
    """The only items that may be listed."""
    category: Categories = Field([])
    """An item must be in at least one of these."""
    exclude_category: Categories = Field([])
    """An item must be in none of these."""
    min_degree: int = Field(0, ge=0, le=10_000_000)
    """Leaves out items with fewer links."""
    where: list[ConditionText] = Field([], max_length=MAX_RULES, fail_fast=True)
    """Conditions that must all hold, such as `price<5` or `in_stock=true`."""
    boost: list[BoostText] = Field([], max_length=MAX_RULES, fail_fast=True)
    """Such as `brand=acme:1.5`: multiplies the score of the items that match."""
    pin: list[Id] = Field([], max_length=1000, fail_fast=True)
    """Items to put first."""
    max_per: Annotated[list[QuotaText], Field(max_length=10, fail_fast=True)] | QuotaText = Field(
        []
    )
    """Such as `brand:2`: the most items that may share a value of an attribute, or a category."""
    explore: int = Field(0, ge=0, le=1000)
    """How many places go to items with few or no links that resemble the sources."""
    placement: DatasetName | None = None
    """Saved options to start from."""

    @cached_property
    def rules(self) -> Rules:
        conditions = [*map(Condition.parse, self.where)]
        conditions += [Condition.equal("category", name, True) for name in self.exclude_category]
        choices: list[tuple[Condition, ...]] = [(condition,) for condition in conditions]
        if self.category:
            choices.append(tuple(Condition.equal("category", name) for name in self.category))
        only = None if self.only is None else frozenset(self.only)
        return Rules(tuple(choices), tuple(map(Boost.parse, self.boost)), only, self.min_degree)

    @cached_property
    def quotas(self) -> list[Quota]:
        written = [self.max_per] if isinstance(self.max_per, str) else self.max_per
        return [*map(Quota.parse, written)]

    @cached_property
    def attribute_needs(self) -> list[tuple[str, bool]]:
        """Each attribute that is named, and whether it is ordered against text."""
        conditions = [*map(Condition.parse, self.where), *(b.condition for b in self.rules.boosts)]
        needs = [(c.field, c.comparison != "=" and c.number is None) for c in conditions]
        needs += [(quota.field, False) for quota in self.quotas]
        return [need for need in needs if need[0] not in OWN_FIELDS]


class Listing(Shaping, Fresh):
    """Which part of a list is wanted, and how much is said of it."""

    limit: int = Field(10, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=100_000)
    with_attributes: bool = False
    """Adds each item's categories and attributes."""


class Options(Listing, Scoring):
    include_linked: bool = False
    """Allows the source items, and the user's own, in the list."""
    fill: bool = True
    """Tops up a short list with related or popular items."""
    explain: bool = False
    """Adds the source items that contributed most."""

    @property
    def stands_alone(self) -> bool:
        return self.placement is None

    @cached_property
    def kept(self) -> dict[Any, Any]:
        """For what has been made of these options, which serve many requests."""
        return {}


class Viewer(Input):
    user: Id | None = None
    """Who will see the list. Their items are left out, and a placement gives their variant."""


class PopularOptions(Listing, Viewer):
    recent: bool = True
    """Rank by recent links, then by degree. False ranks by degree alone."""

    @cached_property
    def options(self) -> Options:
        given = self.model_dump(exclude={"user"}, exclude_unset=True)
        return Options.model_validate(given | {"algorithm": "popular", "recent": self.recent})


class SimilarOptions(Options, Viewer):
    pass


class TogetherOptions(SimilarOptions):
    algorithm: Literal["together"] = "together"


class AgainOptions(Options):
    algorithm: Literal["again"] = "again"


class ExportOptions(Options):
    subject: Literal["users", "items"] = "users"
    """Every user's list, or every item's similar items."""


class AudienceOptions(Fresh):
    limit: int = Field(10, ge=1, le=100_000)
    offset: int = Field(0, ge=0, le=10_000_000)


REPEATABLE = repeatable_fields(Options)
"""The options that are lists, and so repeat in a query."""


class Basket(Options):
    user: Id | None = None
    items: Ids | None = None
    """The source items. With these, the user's links are only left out of the list."""
    also: Ids = Field([])
    """Without `items`: these count as the user's newest links, in order, and are not stored."""

    @model_validator(mode="after")
    def _one_kind_of_source(self) -> Self:
        if self.also and self.items is not None:
            raise ValueError("also adds to a user's links; with items, put them among those")
        return self

    model_config = Options.model_config | {
        "json_schema_extra": {"examples": [{"items": ["item-1", "item-2"], "explain": True}]}
    }


class Batch(Options):
    users: Annotated[list[Id], Field(max_length=1000, fail_fast=True)]

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if len(self.users) * (self.limit + self.offset) > MAX_BATCH_ITEMS:
            raise ValueError(
                f"users × (offset + limit) may be at most {MAX_BATCH_ITEMS:,}; split the batch, "
                "or submit a recommendation export"
            )
        return self


class Reason(Output):
    id: str
    title: str | None
    share: float
    """This source item's part of the heat, from 0 to 1."""


class Recommendation(Output):
    id: str
    score: float
    """The formula's value, times any boosts, or 0 for an item that came in another way."""
    source: Literal["diffusion", "own", "pinned", "related", "content", "popular"]
    title: str | None
    because: list[Reason] | None = None
    categories: list[str] | None = None
    attributes: dict[str, Any] | None = None


class Receipt(Output):
    list_id: str | None = None
    """Through a placement: send it as the `via` of a link that this list leads to."""
    variant: str | None = None


class Recommendations(Scored, Receipt):
    items: list[Recommendation]
    version: int


class UserList(Receipt):
    user: str
    items: list[Recommendation]


class BatchResults(Scored):
    results: list[UserList]
    version: int


class Prospect(Output):
    id: str
    score: float


class Audience(Output):
    users: list[Prospect]
    version: int


class ExportResult(Scored):
    users: int | None = None
    items: int | None = None
    """How many got a list, whichever were the subject."""
    rows: int
    version: int
