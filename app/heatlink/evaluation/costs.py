"""What a typical list costs, roughly, in the links that a plain walk visits in the same time."""

from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array
from heatlink.scoring.bounded import visit_cost
from heatlink.scoring.formula import Formula
from heatlink.scoring.walk import is_bounded, is_plain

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
    def of(cls, user_degrees: Array, item_degrees: Array, scale: int = 1) -> Costs:
        """The degrees may be those among one user in `scale`."""
        links = int(user_degrees.sum())
        users, items = (float(side @ side) / links for side in (user_degrees, item_degrees))
        return cls(scale * links, links / int(np.count_nonzero(user_degrees)), scale * items, users)

    @property
    def whole_walk(self) -> float:
        warmed = self.sources * self.users_of_source
        return min(warmed, self.links) + min(warmed * self.items_of_user, self.links)

    def of_list(self, formula: Formula) -> float:
        if not formula.is_personal:
            return 0
        if is_bounded(formula):
            ages = np.arange(min(formula.latest_items, round(self.sources))) + 1
            visits = np.minimum(formula.latest_users / ages, self.users_of_source).sum()
            return float(visits * visit_cost(formula, self.items_of_user))
        if is_plain(formula):
            return min(self.whole_walk, CACHED_ROWS)
        return self.whole_walk + (2 * self.links if formula.second_order else 0)

    def is_fast(self, formula: Formula) -> bool:
        return self.of_list(formula) <= FAST
