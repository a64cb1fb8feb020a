"""Topping up short lists: with related items where there are any, and then with popular ones."""

import numpy as np

from heatlink.arrays import Array, kernel, with_fixed_types
from heatlink.graph.adjacency import NO_KEYS, as_keys
from heatlink.graph.leaders import popularity
from heatlink.graph.rows import Rows
from heatlink.lists.plan import Plan
from heatlink.scoring.formula import BY_RECENT, WELL_KNOWN, Formula
from heatlink.scoring.query import scratch_for
from heatlink.scoring.top import NO_ITEM, Queries, Task, sharing_a_walk, top

RECENTLY_POPULAR = sharing_a_walk(Formula(kind=BY_RECENT))
EVERYBODY = Queries(Rows.single(NO_KEYS), Rows.single(NO_KEYS))
"""For the `popular` algorithm, a query over the whole catalogue."""


def fill_with_related(plan: Plan, left_out: Array, listed: Array, budget: int) -> int:
    """Go on from the well-known items of one short list, which no single user can have linked to
    others. Returns how many places then hold an item."""
    found = as_keys(listed[listed != NO_ITEM])
    known = found[plan.view.graph.items.degrees[found] >= WELL_KNOWN]
    queries = Queries(Rows.single(known), Rows.single(np.concatenate((left_out, found))))
    further = top(plan.view, queries, plan.task._replace(count=len(listed) - len(found)), budget)
    listed[len(found) :] = further.items[0, 0]
    return int(np.count_nonzero(listed != NO_ITEM))


def fill_with_popular(plan: Plan, queries: Queries, lists: Array, budget: int) -> None:
    """Put items in the places of `lists` that hold none."""
    needed, kept = plan.task.count + max(queries.left_out.degrees.tolist()), plan.popular
    if kept is None or kept[0] < needed:
        plan.popular = kept = needed, _popular(plan, needed, budget)
    _top_up(lists, queries.left_out, kept[1][0], scratch_for(plan.view.graph).heat)


def _popular(plan: Plan, count: int, budget: int) -> Array:
    """One list of the first eligible items for all formulas, or one for each."""
    view, leaders, formulas = plan.view, plan.state.leaders, plan.task.formulas
    is_usual = len(formulas.trends) == 1 and formulas.first == RECENTLY_POPULAR.first
    if is_usual or formulas.first.is_personal:
        formulas = RECENTLY_POPULAR
    task = Task(formulas, plan.task.eligible, count)
    if formulas is RECENTLY_POPULAR and len(leaders.items) >= count:
        lists = top(view, Queries(Rows.single(leaders.items), EVERYBODY.left_out), task, budget)
        degrees, last = view.graph.items.degrees, lists.items[0, 0, -1:]
        if not lists.any_short and popularity(view.recent, degrees, last)[0] > leaders.floor:
            return lists.items
    return top(view, EVERYBODY, task, budget).items


@with_fixed_types
@kernel
def _top_up(lists: Array, left_out: Rows, popular: Array, is_taken: Array) -> None:
    """`is_taken` is zeros by item, and is left so."""
    for row in range(len(lists)):
        start, places = left_out.spans[row, 0], lists.shape[2]
        linked = left_out.cells[start : start + left_out.spans[row, 1]]
        if not places or lists[row, 0, -1] != NO_ITEM:  # a row's lists are all equally long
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
