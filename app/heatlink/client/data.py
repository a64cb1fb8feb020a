"""Frames, arrays and files in; arrays out. pandas, Polars and SciPy are never imported for it."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import PrivateAttr

from heatlink.schemas.column_names import suggested_role
from heatlink.schemas.factorizations import FactorizationResult

_LINK_FIELDS = ("user", "item", "timestamp", "kind", "weight", "via")
Upload = tuple[tuple[str, IO[bytes]], dict[str, Any]]
"""A named file, and the options that its form implies."""


class Factorization(FactorizationResult):
    job: str = ""
    _assign: Callable[[Any], Any] = PrivateAttr()

    def bound(self, job: str, assign: Callable[[Any], Any]) -> Self:
        self.job, self._assign = job, assign
        return self

    def assign(self, rows: Iterable[Iterable[str | int]]) -> Any:
        """As the client's `assign`, for this job."""
        return self._assign(rows)

    def __getstate__(self) -> dict[Any, Any]:
        """A pickle holds no connection."""
        return super().__getstate__() | {"__pydantic_private__": {}}

    def rebuild(self) -> NDArray[np.bool_]:
        """The matrix as the factors give it, with their values for any unknown cells."""
        cells = np.zeros(self.shape, bool)
        for factor in self.factors:
            cells[np.ix_(factor.rows, factor.columns)] = True
        return cells

    @property
    def row_factors(self) -> NDArray[np.bool_]:
        """W: rows × factors. `row_factors @ column_factors` is the Boolean product."""
        return self._members([factor.rows for factor in self.factors], self.shape[0]).T

    @property
    def column_factors(self) -> NDArray[np.bool_]:
        """H: factors × columns."""
        return self._members([factor.columns for factor in self.factors], self.shape[1])

    @staticmethod
    def _members(factors: list[list[int]], size: int) -> NDArray[np.bool_]:
        members = np.zeros((len(factors), size), bool)
        for factor, indices in enumerate(factors):
            members[factor, indices] = True
        return members


def plain(value: Any) -> Any:
    """A value as JSON takes it. A frame's missing value is None, and its 17850.0 is 17850."""
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, Mapping):
        return {key: plain(entry) for key, entry in value.items()}
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]")
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, Iterable):
        return [plain(entry) for entry in value]
    if str(value) in ("nan", "NaT", "<NA>"):
        return None
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    return str(value)


def records(source: Any) -> list[dict[str, Any]]:
    if hasattr(source, "columns"):
        source = source.to_dicts() if hasattr(source, "to_dicts") else source.to_dict("records")
    return [plain(row) for row in source]


def link_records(source: Any) -> list[dict[str, Any]]:
    if hasattr(source, "tocoo"):
        cells = source.tocsr().tocoo()  # which sums repeated entries
        is_link = cells.data > 0
        source = zip(cells.row[is_link].tolist(), cells.col[is_link].tolist(), strict=True)
    elif hasattr(source, "columns"):
        names = _link_columns(list(source.columns))
        values = zip(*(source[name].to_list() for name in names.values()), strict=True)
        source = (dict(zip(names, row, strict=True)) for row in values)
    elif isinstance(source, np.ndarray) and (source.ndim != 2 or source.shape[1] != 2):
        raise ValueError(
            "An array of links has two columns. For a users × items matrix, pass a SciPy one."
        )
    rows = [plain(_in_order(row)) for row in source]
    if not all(type(row) is dict or (type(row) is list and len(row) in (2, 3)) for row in rows):
        raise ValueError(
            "Each link is (user, item) or (user, item, timestamp), or a dict of its fields."
        )
    return [
        row if isinstance(row, dict) else dict(zip(_LINK_FIELDS, row, strict=False)) for row in rows
    ]


def _link_columns(names: Sequence[Any]) -> dict[str, Any]:
    """Each field's column. Two unknown names go by position."""
    if {"user", "item"} <= set(names):
        return {name: name for name in _LINK_FIELDS if name in names}
    if len(names) == 2:
        roles = [suggested_role(str(name)) for name in names]
        if roles in (["user", "item"], ["user", None], [None, "item"], [None, None]):
            return {"user": names[0], "item": names[1]}
        if roles in (["item", "user"], ["item", None], [None, "user"]):
            return {"user": names[1], "item": names[0]}
    raise ValueError(f"Name two of the columns {names} user and item, or use import_file.")


def _in_order(row: Any) -> Any:
    """A named tuple, as from a frame or a database, may have its item first."""
    names: Sequence[str] = getattr(row, "_fields", ())
    if len(names) > 1 and (
        suggested_role(names[0]) == "item" or suggested_role(names[1]) == "user"
    ):
        return [row[1], row[0], *row[2:]]
    return row


@contextmanager
def upload(source: Any, as_matrix: bool) -> Iterator[Upload]:
    if isinstance(source, str | os.PathLike):
        with Path(source).open("rb") as opened:
            yield (Path(source).name, opened), {}
        return
    file, implied = io.BytesIO(), dict[str, Any]()
    if isinstance(source, bytes) or hasattr(source, "read"):
        data = source if isinstance(source, bytes) else source.read()
        file.write(data.encode() if isinstance(data, str) else data)
    elif hasattr(source, "columns"):
        implied = {"header": True} | ({"layout": "matrix"} if as_matrix else {})
        missing = "NaN" if as_matrix else ""  # a blank beside ones alone would be a zero
        if hasattr(source, "write_csv"):
            source.write_csv(file, null_value=missing)
        else:
            source.to_csv(file, na_rep=missing, index=as_matrix, index_label="(index)")
            implied |= {"label_column": "(index)"} if as_matrix else {}
    elif not as_matrix:
        raise ValueError("import_file takes a path, a file or a frame. For pairs, use add_links.")
    elif hasattr(source, "tocoo"):
        from scipy.sparse import save_npz

        save_npz(file, source.tocsr())
    else:
        cells = np.ma.asanyarray(source)
        is_plain = cells.dtype.kind in "biuf" and not np.ma.is_masked(cells)
        np.save(file, cells.data if is_plain else cells.astype(float).filled(np.nan))
        implied = {"blank": "unknown"} if np.ma.is_masked(cells) else {}
    file.seek(0)
    yield ("upload", file), implied
