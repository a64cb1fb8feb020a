"""The kinds, weights and counts of those links that have any, by user.

They lie apart from the graph, which stays binary, so a dataset pays only for the traits it uses.
"""

from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array
from heatlink.graph.arena import Batch
from heatlink.graph.kinds import BLOCK
from heatlink.graph.links import NO_LINKS, TRAITS, Links
from heatlink.graph.rows import MIN_ARENA, Rows, RowStore


class Marks(NamedTuple):
    """One version. The `cells` of a user's row are items, and its `seconds` hold their values,
    which therefore ascend. A weight's value is the bits of a float32. A block has only a kind."""

    kinds: Rows
    weight: Rows
    count: Rows  # type: ignore[assignment]

    @property
    def weigh_in(self) -> bool:
        """Whether any link has ever had a kind or a weight."""
        return bool(len(self.kinds.spans) or len(self.weight.spans))

    def users_with(self, item: int, kinds: int) -> Array:
        """Those whose link to the item has one of some kinds. It takes a pass over all kinds."""
        rows = self.kinds
        starts, ends = rows.spans[:, 0], rows.spans.sum(axis=1)
        cells = np.flatnonzero(rows.cells[: ends.max(initial=0)] == item)
        cells = cells[rows.seconds[cells] & np.int64(kinds) != 0]  # some lie in no row
        return np.flatnonzero(cells.searchsorted(starts) < cells.searchsorted(ends))

    def blocked_by(self, user: int) -> Array:
        items = self.kinds.of(user) if user >= 0 else self.kinds.cells[:0]
        start = self.kinds.spans[user, 0] if len(items) else 0
        return np.asarray(items[self.kinds.seconds[start : start + len(items)] & BLOCK != 0])


def marks_of(links: Links) -> list[Batch]:
    """For each field of `Marks`, the links that have a value."""
    batches = []
    for name in Marks._fields:
        if name not in links.traits:
            batches.append(_NO_MARKS)
            continue
        having = links if name == "kinds" else links.conducting
        having = having[having.column(name) != TRAITS[name]]
        values = having.column(name)
        values = values.astype(np.float32).view(np.uint32) if name == "weight" else values
        batches.append(Batch(having.users, having.items, values.astype(np.uint32)))
    return batches


_NO_MARKS = Batch(NO_LINKS.users, NO_LINKS.items, NO_LINKS.seconds)


class MarkStore:
    """The writer's side of `Marks`."""

    def __init__(self, user_count: int, parts: list[list[Batch]]) -> None:
        """Each of the `parts` comes from `marks_of`."""
        batches = [
            Batch(*map(np.concatenate, zip(_NO_MARKS, *(p[field] for p in parts), strict=True)))
            for field in range(len(Marks._fields))
        ]
        self._sizes = [len(batch.nodes) for batch in batches]
        self._stores = [RowStore.of_links(user_count if len(b.nodes) else 0, b) for b in batches]
        self.marks = Marks(*(store.rows for store in self._stores))

    @property
    def nbytes(self) -> int:
        return sum(8 * store.used + 20 * len(store.rows.spans) for store in self._stores)

    def update(self, user_count: int, gone: Links, new: Links) -> None:
        if not (gone.traits or new.traits):
            return
        for field, (lost, gained) in enumerate(zip(marks_of(gone), marks_of(new), strict=True)):
            store = self._stores[field]
            if len(lost.nodes):
                store.remove(lost.nodes, lost.neighbours)
            if len(gained.nodes):
                store = store.with_links(user_count, gained)
            self._sizes[field] += len(gained.nodes) - len(lost.nodes)
            is_fragmented = store.used > 2 * self._sizes[field] + len(store.rows.spans) + MIN_ARENA
            self._stores[field] = RowStore.packed(store.rows) if is_fragmented else store
        self.marks = Marks(*(store.rows for store in self._stores))
