"""Asking for lists, and the lists."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from heatlink.schemas.common import MAX_LIST, Fresh, Id, Input, Output, repeatable_fields
from heatlink.schemas.scoring import Scored, Scoring

Ids = Annotated[list[Id], Field(max_length=MAX_LIST, fail_fast=True)]
MAX_BATCH_ITEMS = 100_000


class Filters(Input):
    """What may be listed. `lists.eligibility` has each filter's rule."""

    exclude: Ids = Field([])
    """Items to leave out."""
    only: Ids | None = None
    """The only items that may be listed."""
    category: Annotated[list[Id], Field(max_length=100, fail_fast=True)] = Field([])
    """An item must be in at least one of these."""
    min_degree: int = Field(0, ge=0, le=10_000_000)
    """Leaves out items with fewer links."""

    @cached_property
    def mask_key(self) -> tuple[Any, ...]:
        """Equal for two sets of filters that differ only in `exclude`."""
        values = (self.__dict__[name] for name in _MASKED)
        return tuple([tuple(value) if type(value) is list else value for value in values])


_MASKED = [name for name in Filters.model_fields if name != "exclude"]


class Listing(Filters, Fresh):
    """Which part of a list is wanted, and how much is said of it."""

    limit: int = Field(10, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=100_000)
    with_attributes: bool = False
    """Adds each item's categories and attributes."""


class PopularOptions(Listing):
    recent: bool = True
    """Rank by recent links, then by degree. False ranks by degree alone."""


class Options(Listing, Scoring):
    include_linked: bool = False
    """Allows the source items, and the user's own, in the list."""
    fill: bool = True
    """Tops up a short list with related or popular items."""
    explain: bool = False
    """Adds the source items that contributed most."""


REPEATABLE = repeatable_fields(Options)
"""The options that are lists, and so repeat in a query."""


class Basket(Options):
    user: Id | None = None
    items: Ids | None = None
    """The source items. With these, the user's links are only left out of the list."""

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
    """The formula's value, or 0 for an item that tops up a short list."""
    source: Literal["diffusion", "related", "popular"]
    title: str | None
    because: list[Reason] | None = None
    categories: list[str] | None = None
    attributes: dict[str, Any] | None = None


class Recommendations(Scored):
    items: list[Recommendation]
    version: int


class UserList(Output):
    user: str
    items: list[Recommendation]


class BatchResults(Scored):
    results: list[UserList]
    version: int


class ExportResult(Scored):
    users: int
    rows: int
    version: int
