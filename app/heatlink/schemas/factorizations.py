"""Factorizing a binary matrix."""

from typing import Literal, Self

from pydantic import Field, model_validator

from heatlink.schemas.common import Input, Output
from heatlink.schemas.imports import Column, ColumnList, Encoding, split_columns

MAX_MATRIX_BYTES = 256 << 20
MAX_RANK = 1024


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
    false_positive_weight: float = Field(1, ge=0.001, le=1000)
    """The price of adding a one, where missing one costs 1."""
    allow_false_positives: bool = True
    lossless: bool = False
    """Seeks the fewest factors that give zero error."""

    @property
    def adds_no_ones(self) -> bool:
        return self.lossless or not self.allow_false_positives

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if self.lossless and self.rank is not None:
            raise ValueError("lossless finds the rank itself; drop one of the two")
        if self.method == "gbmf_paper" and (self.rank is None or not self.allow_false_positives):
            raise ValueError("gbmf_paper needs a rank, and cannot rule out false positives")
        return self


class MatrixLayout(Input):
    """For files that need them. A column is given by its name, or by its position from 1."""

    layout: Literal["matrix", "pairs", "transactions"] | None = None
    header: bool | None = None
    label_column: Column | None = None
    """`none` where no column labels the rows."""
    ignore_columns: ColumnList | None = None
    """Separated by commas."""
    sheet: Column | None = None
    encoding: Encoding | None = None
    """Of a text file that is not in UTF-8, UTF-16 or Windows-1252, such as `cp1251`."""
    blank: Literal["zero", "unknown"] | None = None
    """What an empty cell means; and NaN, NA or null, where those are commoner."""

    @property
    def ignored(self) -> list[str]:
        return split_columns(self.ignore_columns)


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
    """From the one that covers the most cells."""
    row_labels: list[str | None] | None
    column_labels: list[str | None] | None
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


class FactorizationPart(Output):
    row_factors: list[list[int]] | None = None
    """W: rows × factors."""
    column_factors: list[list[int]] | None = None
    """H: factors × columns."""
    errors: list[tuple[int, int, int]] | None = None
    """The row, the column and the matrix's own value of each cell that the factors get wrong."""
