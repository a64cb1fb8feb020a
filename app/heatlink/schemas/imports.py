"""Importing and exporting tables."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from heatlink.schemas.common import Input, Output

MAX_TABLE_BYTES = 1 << 30
Column = Annotated[str, StringConstraints(min_length=1, max_length=200, pattern=r"^[^\x00]*$")]
ColumnList = Annotated[str, StringConstraints(max_length=4000, pattern=r"^[^\x00]*$")]


def _check_encoding(name: str) -> str:
    try:
        b"\xff".decode(name, "replace")
    except LookupError, ValueError:
        raise ValueError("this is no known encoding; give one such as utf-8 or cp1251") from None
    return name


Encoding = Annotated[Column, AfterValidator(_check_encoding)]


def split_columns(names: str | None) -> list[str]:
    return [name.strip() for name in (names or "").split(",") if name.strip()]


class ImportOptions(Input):
    """A column is given by its name, or by its position from 1."""

    table: Literal["links", "items"] = "links"
    header: bool | None = None
    """Whether the first row names the columns. Needed only where that is unclear."""
    layout: Literal["adjacency"] | None = None
    """`adjacency`: each line is a user, and then their items."""
    user_column: Column | None = None
    item_column: Column | None = None
    item_separator: Column | None = None
    """Where a cell lists several items, such as `7,8`."""
    rating_column: Column | None = None
    min_rating: float | None = None
    """Keeps rows rated at least this."""
    block_below: float | None = None
    """Rows rated under this become blocks."""
    weight_column: Column | None = None
    """By default a column of ratings, hours or plays. `none` reads no weights."""
    kind_column: Column | None = None
    """`none` reads no kinds."""
    timestamp_column: Column | None = None
    """`none` reads no times."""
    timestamp_format: Column | None = None
    """In `strptime` codes, such as `%d/%m/%Y %H:%M`."""
    timezone: Column | None = None
    """Such as `Europe/London`, for times with no zone or an ambiguous one. UTC by default."""
    title_column: Column | None = None
    categories_column: Column | None = None
    category_separator: Column | None = None
    """By default `|`, `;` or a comma, as the file shows."""
    attribute_columns: ColumnList | None = None
    """Further columns, separated by commas, to store as the items' attributes."""
    missing: Literal["keep", "hide"] | None = None
    """`hide` hides the items that the file lacks, until a later file has them."""
    sheet: Column | None = None
    """Of a workbook; or a file in a zip archive."""
    encoding: Encoding | None = None
    """Of a text file that is not in UTF-8, UTF-16 or Windows-1252, such as `cp1251`."""
    raw_ids: bool = False
    """Keeps ids exactly as written, with no repairs."""
    dry_run: bool = False
    """Checks the file and reports on it, but stores nothing."""

    @property
    def named_columns(self) -> list[str]:
        return [
            value
            for name, value in self
            if name.endswith("_column") and value not in (None, "none")
        ]

    @property
    def attributes(self) -> list[str]:
        return split_columns(self.attribute_columns)

    @model_validator(mode="after")
    def _options_fit_the_table(self) -> Self:
        for name in _FOREIGN[self.table]:
            if getattr(self, name) is not None:
                raise ValueError(f"{name} does not apply when table is {self.table}")
        return self


_FOREIGN = {
    "links": ["title_column", "categories_column", "attribute_columns", "missing"],
    "items": ["user_column", "min_rating", "timestamp_column", "timestamp_format", "timezone"],
}
_FOREIGN["items"] += ["rating_column", "block_below", "weight_column", "kind_column"]
_FOREIGN["items"] += ["layout", "item_separator"]


class ImportResult(Output):
    rows_read: int
    added: int
    existing: int
    """Rows that repeat an earlier row, or what was already stored."""
    updated: int = 0
    """Those of the existing items whose fields changed."""
    blocks: int = 0
    """Rows that are blocks."""
    hidden: int = 0
    """Items that `missing=hide` has hidden."""
    skipped: dict[str, int]
    """Rows left out, by reason."""
    examples: dict[str, list[int]]
    """The numbers of some rows for each reason."""
    warnings: list[str]
    read_as: str = ""
    """The file's format and layout, in words."""
    columns: dict[str, str]
    """The column that was read for each role."""
    file_columns: list[str]
    preview: list[dict[str, Any]]
    """The first rows as they were understood. These and the warnings are kept for under a day."""
    version: int


class TableExport(Input):
    table: Literal["links", "items"] = "links"
    format: Literal["csv", "parquet"] = Field("csv")
