"""The one way from a plan and its sources to lists."""

import numpy as np

from heatlink.arrays import Array
from heatlink.lists.fill import fill_with_popular, fill_with_related
from heatlink.lists.plan import Plan
from heatlink.scoring.formula import OVERLAP
from heatlink.scoring.query import UNLIMITED
from heatlink.scoring.top import NO_ITEM, NO_VALUES, Lists, Queries, top

MAX_PLACES = 200_000  # in one call, so that its arrays stay small
MAX_QUERIES = 200


def run(plan: Plan, queries: Queries, budget: int = UNLIMITED, heat: Array = NO_VALUES) -> Lists:
    """Each query's page under each of the plan's scorings. For the other arguments, see `top`."""
    formulas, options = plan.task.formulas, plan.options
    if is_personal := formulas.first.is_personal:
        lists = top(plan.view, queries, plan.task, budget, heat)
    else:  # a `popular` list is all fill
        places = min(plan.task.count, len(plan.view.recent))
        shape = len(queries.sources.spans), len(formulas.trends), places
        lists = Lists(np.full(shape, NO_ITEM, np.int32), np.zeros(shape), True)
    if lists.any_short and (options.fill or not is_personal):
        if plan.for_basket and formulas.first.kind == OVERLAP:
            stop = fill_with_related(plan, queries.left_out.of(0), lists.items[0, 0], budget)
            lists = lists._replace(related_until=max(stop - options.offset, 0))
        fill_with_popular(plan, queries, lists.items, budget)
    if options.offset:
        page = np.s_[..., options.offset :]
        return lists._replace(items=lists.items[page], scores=lists.scores[page])
    return lists


def blocks(plan: Plan, queries: int) -> list[slice]:
    """The parts in which to run so many queries."""
    size = min(max(MAX_PLACES // (plan.task.count * len(plan.scorings)), 1), MAX_QUERIES)
    return [slice(start, start + size) for start in range(0, queries, size)]
