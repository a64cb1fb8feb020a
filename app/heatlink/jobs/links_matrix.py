"""A dataset's links as a matrix to factorize."""

from dataclasses import dataclass

import numpy as np

from heatlink.arrays import Array
from heatlink.datasets.state import load
from heatlink.errors import Invalid
from heatlink.factorization.bits import BitMatrix
from heatlink.factorization.solver import DEFAULT_SECONDS
from heatlink.formats.matrices.matrix import Labels
from heatlink.jobs.attempt import Attempt, packed_arrays, unpacked_arrays
from heatlink.jobs.factor_result import FactorResult
from heatlink.schemas.factorizations import FactorizationOptions
from heatlink.store import blobs, datasets, ids, tables
from heatlink.store.contents import Stored

GROUP_LIFT = 1.5
LINKS_PER_SECOND, MIN_SECONDS = 1000, 10  # of a search with no limit of its own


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
            with attempt.db.snapshot() as conn:
                contents = Stored(attempt.db.dialect, conn, datasets.get(conn, attempt.job.dataset))
                pairs = load(contents).graph.pairs()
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

    @property
    def weight_for_groups(self) -> float:
        """The price of an added one at which a factor pays once it is `GROUP_LIFT` times as dense
        as the whole. At a price of 1 it must be over half full, as only single bestsellers are."""
        links = len(self.ends[0])
        density = min(GROUP_LIFT * links / (len(self.keys[0]) * len(self.keys[1])), 0.5)
        return max(round(density / (1 - density), 3), 0.001)

    @property
    def patience(self) -> float:
        """Seconds. Noisy links allow tiny gains without end, which change no group's meaning."""
        return min(max(len(self.ends[0]) / LINKS_PER_SECOND, MIN_SECONDS), DEFAULT_SECONDS)

    def labels(self, attempt: Attempt, given: FactorizationOptions) -> tuple[Labels, Labels]:
        """The core's item ids, if they are needed. An error names no user, since it is kept."""
        if not given.fixed_factors:
            return None, None
        keys = self.keys[1][self.kept[1]].tolist()
        with attempt.db.snapshot() as conn:
            known = ids.read_ids(conn, tables.items, attempt.job.dataset, keys)
        return None, [known.get(key, "") for key in keys]

    def widen(self, result: FactorResult) -> None:
        """Put the core's factors and wrong cells in terms of the whole matrix, labelled by key."""
        members, errors = result.members, result.errors
        whole = [np.zeros((len(members[0]), len(keys)), bool) for keys in self.keys]
        for side in range(2):
            whole[side][:, self.kept[side]] = members[side]
            errors[:, side] = self.kept[side][errors[:, side]]
        outside = ~self._in_core()[0]
        missed = np.column_stack(
            (self.ends[0][outside], self.ends[1][outside], np.ones(outside.sum(), np.int32))
        )
        result.members, result.errors = whole, np.concatenate((errors, missed))
        result.facts |= {
            "shape": [len(keys) for keys in self.keys],
            "row_labels": self.keys[0],
            "column_labels": self.keys[1],
            "error": len(result.errors),
            "false_negatives": result.facts["false_negatives"] + len(missed),
        }
