"""Making lists one at a time, to see from the same walk how far down each held-out item is."""

from collections.abc import Iterable

import numpy as np

from heatlink.arrays import Array
from heatlink.evaluation import metrics
from heatlink.lists import pipeline, sources
from heatlink.lists.fill import EVERYBODY
from heatlink.lists.plan import Plan
from heatlink.scoring.selection import Scaling, item_factors
from heatlink.scoring.top import top


class Ranker:
    def __init__(self, plan: Plan, listable: Array) -> None:
        self._plan, self._listable, self._shared = plan, listable, None
        degrees, formulas = plan.state.graph.items.degrees.copy(), plan.task.formulas
        scalings = map(Scaling, formulas.item_exponents, formulas.trends, strict=True)
        self._factors = np.array([item_factors(degrees, plan.state.recent, s) for s in scalings])
        if len(plan.task.eligible.boosts):
            self._factors *= plan.task.eligible.boosts
        if not formulas.first.is_personal:
            top(plan.view, EVERYBODY, plan.task, heat=(heat := np.zeros(len(listable))))
            self._shared = metrics.SharedRanks(heat * self._factors, listable)

    def run(self, users: Array, held_out: Iterable[Array]) -> tuple[Array, Array]:
        """The users' lists, and the sums of their held-out items' relative ranks."""
        plan, eligible, catalogue = self._plan, self._listable.copy(), int(self._listable.sum())
        heat, lists, sums = np.zeros(len(eligible)), [], np.zeros((len(users), len(self._factors)))
        for row, held in enumerate(held_out):
            query = sources.of_user_keys(plan, users[row : row + 1])
            made, own = pipeline.run(plan, query, heat=heat), query.left_out.of(0)
            if self._shared and len(held):
                sums[row] = self._shared.of(own, held)
            elif len(held):
                size, eligible[own] = catalogue - int(eligible[own].sum()), False
                sums[row] = metrics.relative_ranks(
                    heat, made.heated, self._factors, eligible, size, held
                )
                eligible[own] = self._listable[own]
            heat[made.heated] = 0
            lists.append(made.items)
        return np.concatenate(lists), sums
