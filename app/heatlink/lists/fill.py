"""Popular items, which top up short lists."""

import math

import numpy as np

from heatlink.arrays import Array, kernel, with_fixed_types
from heatlink.graph.adjacency import NO_KEYS
from heatlink.graph.leaders import popularity
from heatlink.graph.rows import Rows
from heatlink.lists.plan import Plan
from heatlink.scoring.formula import BY_RECENT, Formula
from heatlink.scoring.query import Eligible, scratch_for
from heatlink.scoring.top import NO_ITEM, Lists, Queries, Task, sharing_a_walk, top

RECENTLY_POPULAR = sharing_a_walk(Formula(kind=BY_RECENT))
EVERYBODY = Queries(Rows.single(NO_KEYS), Rows.single(NO_KEYS))
"""For the `popular` algorithm, a query over the whole catalogue."""


def fill_with_popular(plan: Plan, queries: Queries, lists: Array, budget: int) -> None:
    """Put items in the places of `lists` that hold none."""
    needed = plan.task.count + max(queries.left_out.degrees.tolist())
    leading = popular(plan, plan.task.eligible, needed, budget)
    _top_up(lists, queries.left_out, leading, scratch_for(plan.view.graph).heat)


def popular(plan: Plan, eligible: Eligible, count: int, budget: int) -> Array:
    """At least the first `count` eligible items: one list for all formulas, or one for each."""
    if eligible is not plan.task.eligible:
        return np.asarray(_popular(plan, eligible, count, budget).items[0])
    if (kept := plan.popular) is None or kept[0] < count:
        plan.popular = kept = count, _popular(plan, eligible, count, budget).items[0]
    return kept[1]


def _popular(plan: Plan, eligible: Eligible, count: int, budget: int) -> Lists:
    view, leaders, formulas = plan.view, plan.state.leaders, plan.task.formulas
    is_usual = len(formulas.trends) == 1 and formulas.first == RECENTLY_POPULAR.first
    if is_usual or formulas.first.is_personal:
        formulas = RECENTLY_POPULAR
    task = Task(formulas, eligible, count)
    if formulas is RECENTLY_POPULAR and len(leaders.items) >= count:
        lists = top(view, Queries(Rows.single(leaders.items), EVERYBODY.left_out), task, budget)
        if not lists.any_short and _is_beyond_the_others(plan, lists):
            return lists
    return top(view, EVERYBODY, task, budget)


def _is_beyond_the_others(plan: Plan, lists: Lists) -> bool:
    """Whether no item outside the leaders could beat the last of a list of theirs."""
    view, floor = plan.view, plan.state.leaders.floor
    if boosts := plan.options.rules.boosts:
        most = math.prod(max(boost.factor, 1) for boost in boosts)
        return bool(lists.scores[0, 0, -1] > ((floor >> 32) + 1) * most)
    return bool(
        popularity(view.recent, view.graph.items.degrees, lists.items[0, 0, -1:])[0] > floor
    )


@with_fixed_types
@kernel
def _top_up(lists: Array, left_out: Rows, popular: Array, is_taken: Array) -> None:
    """`is_taken` is zeros by item, and is left so."""
    for row in range(len(lists)):
        start, places = left_out.spans[row, 0], lists.shape[2]
        linked = left_out.cells[start : start + left_out.spans[row, 1]]
        if not places or (lists[row, :, -1] != NO_ITEM).all():
            continue
        for item in linked:
            is_taken[item] = 1
        for formula in range(lists.shape[1]):
            items, found = lists[row, formula], 0
            while found < places and items[found] != NO_ITEM:
                is_taken[items[found]], found = 1, found + 1
            place = found
            for item in popular[formula % len(popular)]:
                if place == places or item == NO_ITEM:
                    break
                if not is_taken[item]:
                    items[place], place = item, place + 1
            for item in items[:found]:
                is_taken[item] = 0
        for item in linked:
            is_taken[item] = 0
