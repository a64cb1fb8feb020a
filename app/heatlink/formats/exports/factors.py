"""A factorization as files: JSON, labelled CSV and xlsx, and NumPy arrays."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from heatlink.arrays import Array
from heatlink.errors import Conflict, Invalid
from heatlink.formats.spreadsheet import MAX_CELL_CHARACTERS, Sheet, write_csv, write_xlsx

ARRAYS = ("row_factors", "column_factors", "errors")
_SUMMARY = {
    "Factor": 10,
    "Columns": 60,
    "Members": 60,
    "Number of columns": 12,
    "Number of members": 12,
    "Ones covered": 12,
    "Cells that are ones": 12,
    "Share of all ones": 12,
    "Share that only it covers": 14,
}
"""Its headings, with their widths in a sheet."""


@dataclass
class FactorFiles:
    facts: dict[str, Any]
    """With the labels, but without the factors."""
    members: Sequence[Array]
    """Booleans: factors × rows, and factors × columns."""
    errors: Array
    """Rows of (row, column, the matrix's own value)."""
    shares: Callable[[], tuple[Array, Array, int, Array]]
    predictions: Callable[[], Array | None]

    def write(self, path: Path, form: str, part: str | None) -> None:
        if form == "json":
            found = part and (self.summary() if part == "summary" else self._array(part))
            document = {part: found} if part else self.document()
            path.write_bytes(orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY))
        elif form == "npz" and part != "summary":
            arrays = {name: self._array(name) for name in ([part] if part else ARRAYS)}
            for side in ("row", "column"):
                arrays[f"{side}_labels"] = np.array(self._labels(side), str)
            with path.open("wb") as file:
                np.savez_compressed(file, allow_pickle=False, **arrays)
        elif form == "xlsx":
            parts = [part] if part else ["summary", "errors", "row_factors", "column_factors"]
            if not part and (found := self.predictions()) is not None and len(found):
                parts.append("predictions")
            write_xlsx(path, {name: self._sheet(name) for name in parts})
        elif form == "csv":
            write_csv(path, self._table(part or "summary"))
        else:
            raise Invalid(
                "A factorization comes as json, csv, xlsx, npz or png; a summary not as npz."
            )

    def document(self) -> dict[str, Any]:
        factors = [
            {"rows": np.flatnonzero(rows), "columns": np.flatnonzero(columns)}
            for rows, columns in zip(*self.members, strict=True)
        ]
        return self.facts | {"factors": factors}

    def summary(self) -> list[dict[str, Any]]:
        """A dataset's items come with the most telling first, and other names in their order."""
        rows, columns = (np.array(names, object) for names in (self._labels("row"), self._titles()))
        (covered, alone, total, marks), found = self.shares(), []
        for number, (down, across) in enumerate(zip(*self.members, strict=True)):
            names = columns[across]
            if self.facts.get("column_titles"):
                names = names[np.argsort(-marks[number, across], kind="stable")]
            found.append(
                {"factor": number, "columns": names.tolist(), "rows": rows[down].tolist()}
                | {"size": int(down.sum()) * len(names), "ones": int(covered[number])}
                | {"share": float(covered[number] / (total or 1))}
                | {"unique_share": float(alone[number] / (total or 1))}
            )
        return found

    def _array(self, part: str) -> Array:
        if part == "errors":
            return self.errors
        if part != "predictions":
            side = self.members[0].T if part == "row_factors" else self.members[1]
            return np.ascontiguousarray(side, np.uint8)
        if (cells := self.predictions()) is None:
            raise Conflict("This job, from release 0.1.0, kept no unknown cells. Run it again.")
        return cells

    def _labels(self, side: str) -> list[str]:
        """Unlabelled lines are numbered from 1, as a spreadsheet shows them."""
        size = self.members[side == "column"].shape[1]
        labels = self.facts[f"{side}_labels"] or [f"{side} {n + 1}" for n in range(size)]
        return [label or "" for label in labels]

    def _titles(self) -> list[str]:
        labels = self._labels("column")
        titles = self.facts.get("column_titles") or labels
        return [title or label for title, label in zip(titles, labels, strict=True)]

    def _sheet(self, part: str) -> Sheet:
        if part == "summary":
            return Sheet(self._summary_rows(_fitting), list(_SUMMARY.values()), percent_from=6)
        return Sheet(self._table(part), [24, 24, 16] if part in ("errors", "predictions") else [24])

    def _summary_rows(self, join: Callable[[list[str]], str]) -> Iterator[Sequence[Any]]:
        yield list(_SUMMARY)
        for each in self.summary():
            names = each["columns"], each["rows"]
            shares = each["ones"] / (each["size"] or 1), each["share"], each["unique_share"]
            counts = *map(len, names), each["ones"], *(round(share, 4) for share in shares)
            yield f"factor {each['factor'] + 1}", *map(join, names), *counts

    def _table(self, part: str) -> Iterator[Sequence[Any]]:
        rows, columns = self._labels("row"), self._labels("column")
        factors = [f"factor {n + 1}" for n in range(len(self.members[0]))]
        if part == "summary":
            yield from self._summary_rows("; ".join)
        elif part in ("errors", "predictions"):
            cells, is_error = self._array(part), part == "errors"
            values = ("false_positive", "false_negative") if is_error else (0, 1)
            yield "row", "column", "error" if is_error else "prediction"
            for start in range(0, len(cells), 10_000):
                for row, column, value in cells[start : start + 10_000].tolist():
                    yield rows[row], columns[column], values[value]
        else:
            across, down = (factors, rows) if part == "row_factors" else (columns, factors)
            yield ["row" if part == "row_factors" else "factor", *across]
            for label, line in zip(down, self._array(part), strict=True):
                yield [label, *line.tolist()]


def _fitting(names: list[str]) -> str:
    """As many as a cell holds."""
    ends = np.cumsum([len(name) + 2 for name in names])
    count = int(ends.searchsorted(MAX_CELL_CHARACTERS - 100))
    rest = [f"and {len(names) - count:,} more"] if count < len(names) else []
    return "; ".join(names[:count] + rest)
