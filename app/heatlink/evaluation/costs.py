"""What a typical list costs, roughly, in the links that a plain walk visits in the same time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from heatlink.graph.adjacency import Snapshot
from heatlink.scoring.bounded import LINKS_PER_PLACE
from heatlink.scoring.formula import ORDERED, Formula
from heatlink.scoring.walk import is_plain

FAST = 300_000  # about a fifth of a millisecond
REQUEST = 150_000  # all that a request costs besides its list
CACHED_ROWS = 50_000


class Costs(NamedTuple):
    links: int
    sources: float
    """A user's mean degree."""
    users_of_source: float
    items_of_user: float
    """The mean degrees of the nodes that a link leads to."""

    @classmethod
    def of(cls, graph: Snapshot) -> Costs:
        users, items = (side.degrees.astype(float) for side in (graph.users, graph.items))
        links = max(graph.links, 1)
        sources = links / max(int(np.count_nonzero(users)), 1)
        return cls(links, sources, float(items @ items) / links, float(users @ users) / links)

    @property
    def whole_walk(self) -> float:
        warmed = self.sources * self.users_of_source
        return min(warmed, self.links) + min(warmed * self.items_of_user, self.links)

    def of_list(self, formula: Formula) -> float:
        if formula.kind == ORDERED:
            visits = min(formula.latest_items, self.sources)
            visits *= min(formula.latest_users, self.users_of_source)
            return visits * formula.window * LINKS_PER_PLACE
        if is_plain(formula):
            return min(self.whole_walk, CACHED_ROWS)
        return self.whole_walk + (2 * self.links if formula.second_order else 0)

    def is_fast(self, formula: Formula) -> bool:
        return self.of_list(formula) <= FAST
