"""What reading a table found: the columns used, and the rows left out."""

from typing import Any

import numpy as np

from heatlink.arrays import Array
from heatlink.errors import Invalid
from heatlink.formats.tables.table import Table

PREVIEW = 10
EXAMPLES = 3


class Report:
    def __init__(self, table: Table, roles: dict[str, int]) -> None:
        self._kept = ~np.asarray(table.db.execute("SELECT blank FROM rows").fetchnumpy()["blank"])
        self._number_of = table.number_of
        self.rows_read = int(self._kept.sum())
        self.skipped: dict[str, int] = {}
        self.examples: dict[str, list[int]] = {}
        self.warnings = table.warnings
        self._roles = roles
        self.file_columns, self.read_as = table.names, table.read_as
        self.preview: list[dict[str, Any]] = []

    @property
    def columns(self) -> dict[str, str]:
        return {role: self.file_columns[index] for role, index in self._roles.items()}

    def skip(self, reason: str, rows: Array) -> None:
        """A row counts under the first reason that applies to it."""
        found = np.flatnonzero(rows & self._kept)
        if len(found):
            self._kept[found] = False
            self.skipped[reason] = len(found)
            self.examples[reason] = [self._number_of(row) for row in found[:EXAMPLES].tolist()]

    def kept(self, noun: str) -> Array:
        if not self._kept.any():
            reasons = ", ".join(f"{count:,} for {reason}" for reason, count in self.skipped.items())
            cause = (
                f"all {self.rows_read:,} rows were skipped: {reasons}"
                if reasons
                else "it has no rows"
            )
            used = ", ".join(f"{name!r} as the {role}" for role, name in self.columns.items())
            raise Invalid(f"The file holds no {noun}: {cause}. It was read with {used}.")
        return self._kept

    def summary(self) -> dict[str, Any]:
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return public | {"columns": self.columns}
