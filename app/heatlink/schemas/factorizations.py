"""Factorizing a binary matrix."""

from typing import Annotated, Any, Literal, Self

import orjson
from pydantic import BeforeValidator, Field, StrictInt, StrictStr, model_validator

from heatlink.schemas.common import Input, Output
from heatlink.schemas.imports import Column, ColumnList, Encoding, split_columns

MAX_MATRIX_BYTES = 256 << 20
MAX_RANK = 1024


def _lists_in(given: Any) -> Any:
    """A form or a command line gives text."""
    lists: list[Any] = []
    for part in given if isinstance(given, list) else [given]:
        if isinstance(part, str) and part.lstrip().startswith("["):
            part = orjson.loads(part)
            lists += part if all(isinstance(inner, list) for inner in part) else [part]
        elif part != "":
            lists.append(split_columns(part) if isinstance(part, str) else part)
    return lists


Label = Annotated[StrictInt, Field(ge=0)] | Annotated[StrictStr, Field(max_length=2000)]
"""A column's label, or its index from 0."""
FixedFactors = Annotated[
    list[Annotated[list[Label], Field(min_length=1)]],
    BeforeValidator(_lists_in),
    Field(max_length=MAX_RANK),
]


class FactorizationOptions(Input):
    rank: int | None = Field(None, ge=1, le=MAX_RANK)
    """The most factors to use. Without it, the job chooses by description length."""
    time_limit: float | None = Field(None, gt=0, le=86_400)
    """Seconds of search. With neither this nor `generations`, it ends on stalling or in 120 s."""
    generations: int | None = Field(None, ge=0, le=10_000_000)
    seed: int | None = Field(None, ge=0, lt=1 << 53)
    """With `generations` and no `time_limit`, gives the same result on any number of cores."""
    method: Literal["gbmf", "gbmf_paper"] = "gbmf"
    """`gbmf_paper` is the paper's algorithm as printed, with no local search."""
    init: Literal["cas", "random"] = "cas"
    population: int | None = Field(None, ge=2, le=1000)
    crossover_rate: float | None = Field(None, ge=0, le=1)
    mutation_rate: float | None = Field(None, ge=0, le=1)
    target_error: int | None = Field(None, ge=0)
    """Stops at this error or less: 0 by default, and 11 for `gbmf_paper`."""
    false_positive_weight: float | None = Field(None, ge=0.001, le=1000)
    """The price of adding a one, where missing one costs 1. By default 1 for a file, and for a
    dataset's links low enough to find groups."""
    allow_false_positives: bool = True
    lossless: bool = False
    """Seeks the fewest factors that give zero error."""
    max_factors_per_row: int | None = Field(None, ge=1, le=1_000_000)
    max_columns_per_factor: int | None = Field(None, ge=1, le=10_000_000)
    fixed_factors: FixedFactors = Field([])
    """Lists of columns that must be among the factors. As text, JSON or one list with commas."""

    @property
    def adds_no_ones(self) -> bool:
        return self.lossless or not self.allow_false_positives

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if self.lossless and self.rank is not None:
            raise ValueError("lossless finds the rank itself; drop one of the two")
        if self.method == "gbmf_paper" and (self.rank is None or not self.allow_false_positives):
            raise ValueError("gbmf_paper needs a rank, and cannot rule out false positives")
        limits = self.max_factors_per_row, self.max_columns_per_factor, self.fixed_factors
        if self.method == "gbmf_paper" and any(limits):
            raise ValueError("gbmf_paper takes no limits or fixed_factors; use gbmf")
        if len(self.fixed_factors) > (self.rank or MAX_RANK):
            raise ValueError("rank counts the fixed_factors too, so it cannot be less than those")
        for columns in self.fixed_factors:
            if len({*columns}) > (self.max_columns_per_factor or len(columns)):
                raise ValueError(f"the fixed factor {columns[:5]} is over max_columns_per_factor")
        return self


class MatrixLayout(Input):
    """For files that need them. A column is given by its name, or by its position from 1."""

    layout: Literal["matrix", "pairs", "transactions", "adjacency", "categorical"] | None = None
    header: bool | None = None
    label_column: Column | None = None
    """`none` where no column labels the rows."""
    ignore_columns: ColumnList | None = None
    """Separated by commas."""
    row_column: Column | None = None
    column_column: Column | None = None
    value_column: Column | None = None
    """These three are for `pairs`. With no value, each pair is a one."""
    item_separator: Column | None = None
    """For `pairs`, where a cell lists several columns, such as `mail;wiki`."""
    threshold: float | None = None
    """A number at or above this is a one, and any other a zero."""
    sheet: Column | None = None
    """Of a workbook; or a file in a zip archive, or a variable of a .mat file."""
    encoding: Encoding | None = None
    """Of a text file that is not in UTF-8, UTF-16 or Windows-1252, such as `cp1251`."""
    blank: Literal["zero", "unknown"] | None = None
    """What an empty cell means; and NaN, NA or null, where those are commoner."""

    @property
    def ignored(self) -> list[str]:
        return split_columns(self.ignore_columns)

    @property
    def named(self) -> list[str]:
        given = self.row_column, self.column_column, self.value_column
        return [*self.ignored, *(name for name in given if name not in (None, "none") and name)]


class FileFactorization(MatrixLayout, FactorizationOptions):
    pass


class Factor(Output):
    rows: list[int]
    columns: list[int]
    """Indices from 0."""


class Step(Output):
    generation: int
    seconds: float
    rank: int
    error: int


class RankTrial(Output):
    rank: int
    error: int
    description_length: float
    """Bits to write down the factors and their errors."""


class FactorizationResult(Output):
    shape: tuple[int, int]
    unknown_cells: int
    rank: int
    error: int
    """False positives plus false negatives, over the known cells."""
    false_positives: int
    false_negatives: int
    factors: list[Factor]
    """Any fixed ones, and then the others from the one that covers the most cells."""
    row_labels: list[str | None] | None
    column_labels: list[str | None] | None
    column_titles: list[str | None] | None = None
    """Of a dataset's items."""
    read_as: str | None = None
    """A file's format and layout, in words."""
    false_positive_weight: float | None = None
    """As used. None where no one may be added."""
    max_factors_per_row: int | None = None
    history: list[Step]
    """Each improvement."""
    rank_curve: list[RankTrial] | None
    """Where the job chose the rank."""
    rank_lower_bound: int | None
    """For `lossless`: no exact factorization has fewer factors."""
    generations: int
    seconds: float
    seed: int
    stopped_by: Literal[
        "stalled", "time_limit", "generations", "target_error", "optimal", "cancelled"
    ]


class FactorSummary(Output):
    factor: int
    """Its index in `factors`."""
    columns: list[str]
    rows: list[str]
    """Titles or labels."""
    size: int
    """Its rows times its columns."""
    ones: int
    """How many of those cells are ones."""
    share: float
    """Of all the matrix's ones, those that it covers."""
    unique_share: float
    """Those that only it covers."""


class NewRows(Input):
    rows: list[list[Label]] = Field(max_length=1000, fail_fast=True, examples=[[[0, 1]]])
    """Each lists the columns where it has a one."""


class Assigned(Output):
    factors: list[int]
    """Indices in the result's `factors`."""
    missed: list[str | int]
    """The row's columns that those do not give it."""
    added: list[str | int]
    """The columns that they give it besides. Both are labels, or indices where there are none."""


class AssignedRows(Output):
    rows: list[Assigned]


class FactorizationPart(Output):
    summary: list[FactorSummary] | None = None
    predictions: list[tuple[int, int, int]] | None = None
    """The row, the column and the factors' value of each unknown cell."""
    row_factors: list[list[int]] | None = None
    """W: rows × factors."""
    column_factors: list[list[int]] | None = None
    """H: factors × columns."""
    errors: list[tuple[int, int, int]] | None = None
    """The row, the column and the matrix's own value of each cell that the factors get wrong."""
