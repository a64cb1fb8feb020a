"""The one way from a plan and its sources to lists."""

from collections.abc import Iterable

import numpy as np

from heatlink.arrays import Array
from heatlink.lists.arranging import Arrangement, thinned
from heatlink.lists.fill import fill_with_popular
from heatlink.lists.plan import Plan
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
    if plan.is_arranged:
        lists = _arranged(plan, queries, lists, range(len(lists.items)), budget)
    elif lists.any_short and (plan.fills or not is_personal):
        if is_personal and lists.items.size and (plan.for_basket or plan.state.items.details.size):
            is_short = (lists.items[:, :, -1] == NO_ITEM).any(axis=1)
            rows = np.flatnonzero(is_short & (queries.sources.degrees > 0)).tolist()
            lists = _arranged(plan, queries, lists, rows, budget)
        fill_with_popular(plan, queries, lists.items, budget)
    if options.offset or plan.task.count > plan.places:
        page = np.s_[..., options.offset : plan.places]
        origins = None if lists.origins is None else lists.origins[page]
        return lists._replace(items=lists.items[page], scores=lists.scores[page], origins=origins)
    return lists


def _arranged(
    plan: Plan, queries: Queries, lists: Lists, rows: Iterable[int], budget: int
) -> Lists:
    """Those rows are changed in place."""
    origins, options = None, plan.options
    has_only_quotas = options.quotas and not (options.pin or options.explore)
    for row in rows:
        for scoring in range(len(plan.scorings)):
            items, scores = lists.items[row, scoring], lists.scores[row, scoring]
            if has_only_quotas and thinned(plan, items, scores):
                continue
            origins = np.zeros(lists.items.shape, np.uint8) if origins is None else origins
            entries = Arrangement(plan, queries, row, scoring, budget).entries(items, scores)
            end = len(entries)
            items[end:], scores[end:] = NO_ITEM, 0
            if end:
                items[:end], scores[:end], origins[row, scoring, :end] = zip(*entries, strict=True)
    return lists if origins is None else lists._replace(origins=origins)


def blocks(plan: Plan, queries: int) -> list[slice]:
    """The parts in which to run so many queries."""
    size = min(max(MAX_PLACES // (plan.task.count * len(plan.scorings)), 1), MAX_QUERIES)
    return [slice(start, start + size) for start in range(0, queries, size)]
