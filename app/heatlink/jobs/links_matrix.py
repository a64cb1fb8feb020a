"""A dataset's links as a matrix to factorize."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from heatlink.arrays import Array
from heatlink.errors import Invalid
from heatlink.factorization.bits import BitMatrix
from heatlink.jobs.attempt import Attempt, packed_arrays, unpacked_arrays
from heatlink.jobs.solving import Outcome
from heatlink.store import blobs


@dataclass
class LinksMatrix:
    """Rows are users and columns items, by key. Where they make too many cells, the search sees
    only the `core` of the best linked, and the other links count as missed."""

    keys: list[Array]
    ends: list[Array]
    """Each link's row and column."""
    kept: list[Array]
    """The rows and the columns in the core."""

    @classmethod
    def of(cls, attempt: Attempt, max_cells: int, resumed: bool) -> LinksMatrix:
        # Stored, so that a resumed search sees the links that it began with.
        if resumed:
            arrays = unpacked_arrays(attempt.saved(blobs.UPLOAD))
            pairs = arrays["users"], arrays["items"]
        else:
            pairs = attempt.dataset().graph.pairs()
            attempt.store(blobs.UPLOAD, packed_arrays(users=pairs[0], items=pairs[1]))
        if not len(pairs[0]):
            raise Invalid("The dataset has no links. Add or import some first.")
        degrees = [np.bincount(side) for side in pairs]
        keys = [np.flatnonzero(counts) for counts in degrees]
        ends = [
            (np.cumsum(counts > 0, dtype=np.int32) - 1)[side]
            for counts, side in zip(degrees, pairs, strict=True)
        ]
        share = min(max_cells / (len(keys[0]) * len(keys[1])), 1) ** 0.5
        ranked = [
            np.argsort(-counts[linked], kind="stable")
            for counts, linked in zip(degrees, keys, strict=True)
        ]
        return cls(
            keys, ends, [np.sort(order[: max(int(share * len(order)), 1)]) for order in ranked]
        )

    def _in_core(self) -> tuple[Array, list[Array]]:
        """Which links lie in the core, and their places there."""
        places = []
        for keys, ends, kept in zip(self.keys, self.ends, self.kept, strict=True):
            place = np.full(len(keys), -1, np.int32)
            place[kept] = np.arange(len(kept))
            places.append(place[ends])
        inside = (places[0] >= 0) & (places[1] >= 0)
        return inside, [side[inside] for side in places]

    @property
    def core(self) -> BitMatrix:
        return BitMatrix.of_pairs((len(self.kept[0]), len(self.kept[1])), *self._in_core()[1])

    def widen(self, outcome: Outcome) -> None:
        """Put the core's factors and wrong cells in terms of the whole matrix, labelled by key."""
        members, errors = outcome.members, outcome.errors
        whole = [np.zeros((len(members[0]), len(keys)), bool) for keys in self.keys]
        for side in range(2):
            whole[side][:, self.kept[side]] = members[side]
            errors[:, side] = self.kept[side][errors[:, side]]
        outside = ~self._in_core()[0]
        missed = np.column_stack(
            (self.ends[0][outside], self.ends[1][outside], np.ones(outside.sum(), np.int32))
        )
        outcome.members, outcome.errors = whole, np.concatenate((errors, missed))
        outcome.summary |= {
            "shape": [len(keys) for keys in self.keys],
            "row_labels": self.keys[0],
            "column_labels": self.keys[1],
            "error": len(outcome.errors),
            "false_negatives": outcome.summary["false_negatives"] + len(missed),
        }
