"""Placements: saved options, their variants, and their statistics."""

from datetime import date, datetime
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from heatlink.schemas.common import DatasetName, Fresh, Id, Input, Output
from heatlink.schemas.recommendations import Ids, Options

CONTROL = "control"
MAX_VARIANTS = 20


class SavedOptions(Options):
    """Any list option but `placement`, `offset` and `min_version`."""

    @property
    def stands_alone(self) -> bool:
        return False

    @model_validator(mode="after")
    def _can_be_saved(self) -> Self:
        for name in self.model_fields_set & {"placement", "offset", "min_version"}:
            raise ValueError(f"{name} belongs in a request, and cannot be saved")
        return self


class NewVariant(Input):
    share: float = Field(ge=0, le=1)
    """Of the users."""
    options: SavedOptions = Field(default_factory=SavedOptions)
    """These add to the placement's, as a request's do."""


class NewPlacement(Input):
    options: SavedOptions = Field(
        default_factory=SavedOptions, examples=[{"limit": 8, "min_degree": 2}]
    )
    variants: Annotated[dict[DatasetName, NewVariant], Field(max_length=MAX_VARIANTS)] = Field({})
    """Users outside every share get `control`: the placement's own options."""

    @property
    def layers(self) -> list[SavedOptions]:
        return [self.options, *(variant.options for variant in self.variants.values())]

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if CONTROL in self.variants:
            raise ValueError(f"{CONTROL} is the placement's own options; rename that variant")
        if (total := sum(variant.share for variant in self.variants.values())) > 1 + 1e-9:
            raise ValueError(f"the variants' shares add up to {total:g}, and may be at most 1")
        return self


class Preview(NewPlacement):
    variant: DatasetName = CONTROL
    user: Id | None = None
    items: Ids | None = None
    """A basket, or one item for its similar items."""

    @model_validator(mode="after")
    def _names_a_variant(self) -> Self:
        if self.variant not in (CONTROL, *self.variants):
            raise ValueError(f"there is no variant {self.variant} among the variants")
        return self


class Variant(Output):
    share: float
    options: dict[str, Any]


class Placement(Output):
    name: str
    options: dict[str, Any]
    variants: dict[str, Variant]
    version: int


class PlacementPage(Output):
    placements: list[Placement]
    next: str | None


class StatsOptions(Fresh):
    by_day: bool = False
    """Adds each day's figures."""
    earlier: int = Field(0, ge=0, le=1000)
    """Counting starts anew when the variants change. This goes back so many changes."""


class VariantStats(Output):
    name: str
    lists: int
    users: int
    conversions: int
    rate: float
    """Conversions for each list."""
    interval: tuple[float, float]
    """Of the rate, at 95%. It allows for one user's lists being alike."""
    lift: float | None
    """How far the rate lies above that of `control`: 0.2 is a fifth."""
    lift_interval: tuple[float, float] | None
    """At 95% for all the variants together."""
    significant: bool
    """Whether that interval leaves out 0."""


class Anonymous(Output):
    lists: int
    conversions: int


class Figures(Output):
    variants: list[VariantStats]
    anonymous: Anonymous
    """Lists for no user. Where there are variants, these are in no variant's figures."""


class DayFigures(Figures):
    day: date
    """In UTC. A conversion counts on its list's day."""


class PlacementStats(Figures):
    since: datetime | None
    """When these variants were set, if they ever were."""
    days: list[DayFigures] | None = None
