"""Where a list's heat starts, and which items it leaves out as already had."""

from collections.abc import Sequence

import numpy as np

from heatlink.arrays import Array
from heatlink.graph.adjacency import as_keys
from heatlink.graph.rows import Rows
from heatlink.lists.plan import Plan
from heatlink.lists.weighing import Reading, weighed
from heatlink.scoring.formula import OWN
from heatlink.scoring.top import NO_VALUES, Queries

_NO_LINKS = np.zeros((1, 2), np.uint32)


def of_users(plan: Plan, users: Sequence[str | None]) -> Queries:
    """A user who is unknown, or None, has no links."""
    return of_user_keys(plan, np.array([_key(plan, user) for user in users], np.int64))


def of_user_keys(plan: Plan, keys: Array) -> Queries:
    """A key of -1 has no links."""
    state, is_own = plan.state, plan.task.formulas.first.kind == OWN
    users, kinds, keys = state.graph.users, state.kinds, keys.astype(np.int64, copy=False)
    lists_own = is_own or plan.options.include_linked
    if is_own or state.marks.weigh_in:
        had, counted = 0 if lists_own else ~kinds.relisted, kinds.wanted_again if is_own else -1
        return weighed(state, keys, Reading(kinds.weights, had, counted, is_own))
    if len(keys) == 1:  # several times faster
        spans = _NO_LINKS if (key := keys.item()) < 0 else users.spans[key : key + 1]
    else:
        spans = np.zeros((len(keys), 2), np.uint32)
        spans[keys >= 0] = users.spans[keys[keys >= 0]]
    links = Rows(spans, users.cells, users.seconds)
    left_out = links._replace(spans=np.zeros_like(spans)) if lists_own else links
    return Queries(links, left_out, NO_VALUES, keys)


def of_one(
    plan: Plan, user: str | None, items: list[str] | None, viewer: str | None = None
) -> Queries:
    """From the basket of `items` if there is one; the user's links are then only left out.

    With no user, the blocks of a `viewer` still hold.
    """
    if user is None:
        keys = np.array([_key(plan, viewer)])
        left_out = plan.state.marks.blocked_by(keys.item())
    elif items is None:
        return of_users(plan, [user])
    else:
        own = of_users(plan, [user])
        keys, left_out = own.users, own.left_out.of(0)
    basket = plan.state.items.names.known(items or ())
    if not plan.options.include_linked:
        left_out = np.concatenate((basket, left_out))
    return Queries(Rows.single(basket), Rows.single(left_out), NO_VALUES, keys)


def with_newest(plan: Plan, query: Queries, items: list[str]) -> Queries:
    """One user's query, as if they had just linked to some items, a second apart."""
    known = (key for key in plan.state.items.names.keys.get_each(items) if key is not None)
    new = as_keys(list(dict.fromkeys(known)))
    new = new[~np.isin(new, plan.state.marks.blocked_by(int(query.users[0])))]
    start, size = query.sources.spans[0].tolist()
    own = start + np.flatnonzero(~np.isin(query.sources.cells[start : start + size], new))
    seconds = query.sources.seconds[own] if len(query.sources.seconds) else as_keys(own * 0)
    later = as_keys(int(seconds.max(initial=0)) + 1 + np.arange(len(new)))
    sources = Rows.single(np.append(query.sources.cells[own], new))
    weights = np.append(query.weights[own], np.ones(len(new))) if len(query.weights) else NO_VALUES
    left_out = np.append(query.left_out.of(0), new[: 0 if plan.options.include_linked else None])
    sources = sources._replace(seconds=np.append(seconds, later))
    return Queries(sources, Rows.single(left_out), weights, query.users)


def of_item_keys(plan: Plan, keys: Array) -> Queries:
    """Each item is a basket of its own."""
    spans = np.column_stack((np.arange(len(keys)), np.ones_like(keys))).astype(np.uint32)
    baskets = Rows(spans, keys.astype(np.uint32))
    left_out = baskets._replace(spans=spans * 0) if plan.options.include_linked else baskets
    return Queries(baskets, left_out, NO_VALUES, np.full(len(keys), -1))


def _key(plan: Plan, user: str | None) -> int:
    key = None if user is None else plan.state.users.keys.get(user)
    return -1 if key is None else key
