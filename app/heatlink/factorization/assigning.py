"""Choosing factors for a new row."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array
from heatlink.factorization.bits import REWARD, pack, unpack


class Assignment(NamedTuple):
    factors: Array
    missed: Array
    added: Array
    """Indices."""


class Assigner:
    """A row descends from no factors, and from the best set that any stored row has. So it never
    does worse than a stored row that is like it."""

    def __init__(
        self, rows: Array, columns: Array, false_positive_weight: float | None, most: int | None
    ) -> None:
        """`rows` and `columns` are booleans by factor. With no weight, no one is ever added."""
        self._columns, self._width = pack(columns), columns.shape[1]
        self._most, weight = most or len(columns), false_positive_weight
        self._penalty = REWARD * (self._width + 1) if weight is None else round(REWARD * weight)
        self._sets = unpack(np.unique(pack(rows.T), axis=0), len(rows)) if len(rows) else rows.T[:1]
        self._covers = np.zeros((len(self._sets), self._columns.shape[1]), np.uint64)
        for having, own in zip(self._sets.T, self._columns, strict=True):
            self._covers[having] |= own

    def assign(self, indices: list[int]) -> Assignment:
        ones = np.zeros(self._width, bool)
        ones[indices] = True
        row = pack(ones)
        nearest = np.flatnonzero(self._sets[self._costs(self._covers, row).argmin()])
        *_, held = min(self._descent(start, row) for start in ([], nearest.tolist()))
        covered = unpack(self._cover(held), self._width)
        return Assignment(
            np.array(held, int), *map(np.flatnonzero, (ones & ~covered, covered & ~ones))
        )

    def _descent(self, held: list[int], row: Array) -> tuple[int, int, list[int]]:
        """Add, drop or swap a factor while that lowers the cost, or else the number of factors."""
        touching = np.flatnonzero((self._columns & row).any(axis=1))
        columns = self._columns[touching]

        def trials(kept: list[int]) -> Iterator[tuple[int, int, list[int]]]:
            """Those factors alone, and with the best one more."""
            cover = self._cover(kept)
            yield int(self._costs(cover, row)), len(kept), kept
            if len(kept) < self._most and len(touching):
                costs = self._costs(cover | columns, row)
                more = sorted([*kept, int(touching[costs.argmin()])])
                yield int(costs.min()), len(more), more

        best, former = next(trials(held)), None
        while best != former:
            former = best
            while (found := min(trials(best[2])))[:2] < best[:2]:
                best = found
            for gone in best[2]:
                if (found := min(trials([f for f in best[2] if f != gone])))[:2] < best[:2]:
                    best = found
        return best

    def _cover(self, held: list[int]) -> Array:
        return np.asarray(np.bitwise_or.reduce(self._columns[held], axis=0))

    def _costs(self, covers: Array, row: Array) -> Array:
        missed, added = (
            np.bitwise_count(wrong).sum(axis=-1, dtype=np.int64)
            for wrong in (row & ~covers, covers & ~row)
        )
        return np.asarray(REWARD * missed + self._penalty * added)
