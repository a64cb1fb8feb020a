"""A factorization as files: JSON, labelled CSV and xlsx, and NumPy arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from heatlink.arrays import Array
from heatlink.errors import Invalid
from heatlink.formats.spreadsheet import write_csv, write_xlsx

PARTS = ("row_factors", "column_factors", "errors")


@dataclass
class FactorFiles:
    summary: dict[str, Any]
    """With the labels, but without the factors."""
    members: Sequence[Array]
    """Booleans: factors × rows, and factors × columns."""
    errors: Array
    """Rows of (row, column, the matrix's own value)."""

    def write(self, path: Path, form: str, part: str | None) -> None:
        parts = [part] if part else PARTS
        if form == "json":
            document = {part: self._array(part)} if part else self.document()
            path.write_bytes(orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY))
        elif form == "npz":
            arrays = {name: self._array(name) for name in parts}
            for side in ("row", "column"):
                arrays[f"{side}_labels"] = np.array(self._labels(side), str)
            with path.open("wb") as file:
                np.savez_compressed(file, allow_pickle=False, **arrays)
        elif form == "xlsx":
            write_xlsx(path, {name: self._table(name) for name in parts})
        elif form == "csv" and part:
            write_csv(path, self._table(part))
        elif form == "csv":
            raise Invalid(f"A CSV file holds one part. Set part to {', '.join(PARTS)}.")
        else:
            raise Invalid("A factorization comes as json, csv, xlsx, npz or png.")

    def document(self) -> dict[str, Any]:
        factors = [
            {"rows": np.flatnonzero(rows), "columns": np.flatnonzero(columns)}
            for rows, columns in zip(*self.members, strict=True)
        ]
        return self.summary | {"factors": factors}

    def _array(self, part: str) -> Array:
        if part == "errors":
            return self.errors
        return np.ascontiguousarray(
            self.members[0].T if part == "row_factors" else self.members[1], np.uint8
        )

    def _labels(self, side: str) -> list[str]:
        """Unlabelled lines are numbered from 1, as a spreadsheet shows them."""
        size = self.members[side == "column"].shape[1]
        labels = self.summary[f"{side}_labels"] or [f"{side} {n + 1}" for n in range(size)]
        return [label or "" for label in labels]

    def _table(self, part: str) -> Iterator[Sequence[Any]]:
        rows, columns = self._labels("row"), self._labels("column")
        factors = [f"factor {n + 1}" for n in range(len(self.members[0]))]
        if part == "errors":
            yield "row", "column", "error"
            for start in range(0, len(self.errors), 10_000):
                for row, column, value in self.errors[start : start + 10_000].tolist():
                    yield rows[row], columns[column], ("false_positive", "false_negative")[value]
        else:
            across, down = (factors, rows) if part == "row_factors" else (columns, factors)
            yield ["row" if part == "row_factors" else "factor", *across]
            for label, cells in zip(down, self._array(part), strict=True):
                yield [label, *cells.tolist()]
