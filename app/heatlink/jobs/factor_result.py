"""A finished factorization, whether just found or stored, and all that is made from it."""

import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from heatlink.arrays import Array
from heatlink.errors import Invalid
from heatlink.factorization import report
from heatlink.factorization.assigning import Assigner
from heatlink.factorization.bits import Factors, pack, unpack
from heatlink.factorization.solver import Solver
from heatlink.formats.exports.factors import FactorFiles
from heatlink.formats.grids import quoted
from heatlink.schemas.factorizations import FactorizationResult

NO_CELLS, NO_LINES = np.empty((0, 3), np.int32), np.empty((0, 0), np.uint64)


@dataclass
class FactorResult:
    facts: dict[str, Any]
    """The JSON result, without the factors."""
    members: list[Array]
    """Booleans: factors × rows, and factors × columns."""
    errors: Array
    """Rows of (row, column, the matrix's own value)."""
    unknown: Array
    """Packed rows, or none at all."""
    picture: bytes

    @classmethod
    def of(cls, solver: Solver, stopped_by: str) -> FactorResult:
        matrix, factors = solver.task.matrix, solver.factors
        facts = solver.summary() | {"stopped_by": stopped_by}
        errors, picture = report.wrong_cells(matrix, factors), _png(report.picture(matrix, factors))
        return cls(facts, unpacked(factors, matrix.shape), errors, matrix.rows.unknown, picture)

    @classmethod
    def of_document(cls, data: bytes) -> FactorResult:
        """From the JSON result. It can assign rows, but knows no cells."""
        facts = FactorizationResult.model_validate_json(data).model_dump()
        members = [np.zeros((len(facts["factors"]), size), bool) for size in facts["shape"]]
        for number, factor in enumerate(facts.pop("factors")):
            members[0][number, factor["rows"]] = members[1][number, factor["columns"]] = True
        return cls(facts, members, NO_CELLS, NO_LINES, b"")

    @property
    def factors(self) -> Factors:
        return Factors(*map(pack, self.members))

    def write(self, path: Path, form: str, part: str | None) -> None:
        if form != "png":
            files = FactorFiles(
                self.facts, self.members, self.errors, self._shares, self._predictions
            )
            files.write(path, form, part)
        elif part:
            raise Invalid("The picture shows the whole result. Drop part, or choose csv.")
        else:
            path.write_bytes(self.picture)

    def _shares(self) -> report.Shares:
        return report.shares(self.factors, self.facts["shape"], self.errors, self.unknown)

    def _predictions(self) -> Array | None:
        """None where the unknown cells were not stored."""
        if not self.facts["unknown_cells"]:
            return NO_CELLS
        return report.predictions(self.factors, self.unknown) if len(self.unknown) else None

    def assign(self, rows: Sequence[Sequence[str | int]]) -> list[dict[str, Any]]:
        facts, width = self.facts, self.facts["shape"][1]
        labels = facts["column_labels"] or [None] * width
        weight, most = facts["false_positive_weight"], facts["max_factors_per_row"]
        assigner, answers = Assigner(self.members[0], self.members[1], weight, most), []
        for indices in column_indices(rows, facts["column_labels"], width, "rows"):
            factors, *wrong = (side.tolist() for side in assigner.assign(indices))
            missed, added = ([labels[index] or index for index in side] for side in wrong)
            answers.append({"factors": factors, "missed": missed, "added": added})
        return answers


def column_indices(
    lists: Sequence[Sequence[str | int]], labels: Sequence[Any] | None, width: int, option: str
) -> list[list[int]]:
    """Text is a label, and an integer an index. Where there are no labels, so is its text."""
    counts = Counter(labels or ())
    places = {
        label: n for n, label in enumerate(labels or map(str, range(width))) if counts[label] < 2
    }

    def index_of(column: str | int) -> int:
        index = places.get(column) if isinstance(column, str) else column
        if index is None or index >= width:
            known = f"labels such as {quoted(filter(None, labels), 5)}, or " if labels else ""
            raise Invalid(
                f"{option} has {str(column)[:60]!r}, which names no single column. Give {known}"
                f"indices from 0 to {width - 1}."
            )
        return index

    return [sorted({*map(index_of, columns)}) for columns in lists]


def unpacked(factors: Factors, shape: Sequence[int]) -> list[Array]:
    return [unpack(side, size) for side, size in zip(factors, shape, strict=True)]


def _png(shades: Array) -> bytes:
    image, file = Image.fromarray(shades), io.BytesIO()
    image.putpalette(report.COLOURS.tobytes())
    size = [side * min(max(900 // side, 1), 32) for side in image.size]
    image.resize((size[0], size[1]), Image.Resampling.NEAREST).save(file, "PNG", compress_level=3)
    return file.getvalue()
