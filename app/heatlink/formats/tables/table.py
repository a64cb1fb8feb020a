"""A file of links or items as a table of text, whose columns DuckDB loads on request."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import duckdb

from heatlink.errors import Invalid
from heatlink.formats import columns, grids
from heatlink.formats.cells import NULLS
from heatlink.formats.grids import Row
from heatlink.formats.records import cause_of
from heatlink.formats.sql import Session, identifier, literal

EXPORT_HEADERS = (
    ["user", "item", "first_at", "last_at"],
    ["user", "item", "first_at", "last_at", "kind", "weight", "count", "other_kinds"],
    ["id", "title", "categories", "hidden", "attributes"],
)


@dataclass
class Table:
    db: Session
    names: list[str]
    """The header's, or positions from 1 where there is none. Derived columns follow."""
    has_header: bool
    sample: list[Row]
    sources: list[str]
    """Ways to read the file in SQL, with columns c0, c1, … The first that works is used."""
    read_as: str
    """For the result."""
    delimiter: str | None = None
    is_csv: bool = False
    """Whether cells may carry the apostrophe that guards against formulas."""
    number_of: Callable[[int], int] = lambda index: index + 1
    """The file's own number for the row at an index."""
    first_line: int = 1
    holds_lists: bool = False
    """Whether a cell that looks like a list is sure to be one."""
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.is_export, self.width = self.names in EXPORT_HEADERS, len(self.names)
        self.expressions = [f"c{index}" for index in range(self.width)]
        self.sample = [(row + [""] * self.width)[: self.width] for row in self.sample]

    @property
    def shown(self) -> str:
        """A sentence for an error."""
        if self.has_header or not self.sample:
            return f"The columns are {grids.quoted(self.names, 30)}."
        return f"The file has no header, and its first row is {grids.quoted(self.sample[0])}."

    def derive(self, name: str, expression: str, sample: Sequence[str]) -> int:
        """Add a column that is made from others, and return its index."""
        self.names.append(name)
        self.expressions.append(expression)
        for row, value in zip(self.sample, sample, strict=True):
            row.append(value)
        return len(self.names) - 1

    def choose(self, role: str, option: str, given: str | None) -> int | None:
        empty = self.empty
        if role == "user":  # a visitor's id may stand beside an account's, which few rows have
            half = len(self.sample) / 2
            empty = empty | {n for n in range(len(self.names)) if len(self.values(n)) < half}
        return columns.choose(self.names, role, option, given, empty)

    @cached_property
    def empty(self) -> set[int]:
        """The columns that have no value in the sample, or only objects, whose fields may serve."""
        samples = map(self.values, range(len(self.names)))
        return {n for n, values in enumerate(samples) if all(v[:2] == '{"' for v in values)}

    def values(self, index: int) -> list[str]:
        """Of the sample, without the missing ones."""
        return [cell for row in self.sample if (cell := row[index].strip()) and cell not in NULLS]

    def load(self, wanted: Mapping[str, int]) -> None:
        """Create the table `rows`, with these columns and `blank`, in the file's order."""
        first = self.expressions[next(iter(wanted.values()))]
        every, is_row = ", ".join(self.expressions[: self.width]), f"NOT {self._is_heading}"
        chosen = "".join(
            f"CASE WHEN {is_row} THEN {self.expressions[n]} END AS {identifier(as_)}, "
            for as_, n in wanted.items()
        )
        is_blank = f"CASE WHEN {first} > ' ~' THEN false ELSE trim(concat({every})) = '' END"
        blank = f"{self._is_heading} OR {is_blank} AS blank"
        failures = []
        for source in self.sources:
            try:
                self.db.execute(f"CREATE TABLE rows AS SELECT {chosen} {blank} FROM {source}")
                return
            except duckdb.InterruptException:
                raise
            except duckdb.Error as error:
                failures.append(error)
        raise self._unreadable(failures[0])

    @property
    def _is_heading(self) -> str:
        """SQL for a row that repeats the header or its rule, as joined files and pages do."""
        if not (self.has_header and self.delimiter and self.width > 1) or self.is_export:
            return "false"
        first, second = map(literal, self.names[:2])
        is_rule = "c0 LIKE '---%' AND c1 LIKE '---%'"
        return f"coalesce(c0 = {first} AND c1 = {second} OR {is_rule}, false)"

    def _unreadable(self, error: duckdb.Error) -> Invalid:
        message = str(error)
        line = re.search(r"CSV Error on Line: (\d+)", message)
        counts = re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message)
        where = f"Line {int(line[1]) + self.first_line - 1}" if line else "The file"
        if counts:
            fewer, names = int(counts[2]) < int(counts[1]), self.names[: self.width]
            return Invalid(
                f"{where} has {'fewer' if fewer else 'more'} values than the {counts[1]} columns"
                f" found, {grids.quoted(names)}. Give every line the same columns, and quote values"
                " that hold the delimiter. If each line is a user and then their items, set layout"
                " to adjacency."
            )
        if "Maximum line size" in message:
            return Invalid(f"{where} {grids.TOO_LONG}")
        if line and "quote" in message:
            return Invalid(
                f"{where} has a quote that is never closed, or text after a closing one."
            )
        return Invalid(f"{where} cannot be read: {cause_of(error)}")
