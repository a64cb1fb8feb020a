"""Where a list's heat starts, and which items it leaves out as already had."""

from collections.abc import Sequence

import numpy as np

from heatlink.arrays import Array
from heatlink.graph.rows import Rows
from heatlink.lists.plan import Plan
from heatlink.scoring.top import Queries

_NO_LINKS = np.zeros((1, 2), np.uint32)


def of_users(plan: Plan, users: Sequence[str | None]) -> Queries:
    """A user who is unknown, or None, has no links."""
    return _from_links(plan, np.concatenate([_NO_LINKS[:0], *(_span(plan, u) for u in users)]))


def of_user_keys(plan: Plan, keys: Array) -> Queries:
    return _from_links(plan, plan.state.graph.users.spans[keys])


def of_one(plan: Plan, user: str | None, items: list[str] | None) -> Queries:
    """From the basket of `items` if there is one; the user's links are then only left out."""
    links = _links_at(plan, _span(plan, user))
    if items is None:
        return _queries(plan, links, links)
    basket = plan.state.items.names.known(items)
    return _queries(plan, Rows.single(basket), Rows.single(np.concatenate((basket, links.of(0)))))


def _span(plan: Plan, user: str | None) -> Array:
    key = None if user is None else plan.state.users.keys.get(user)
    return _NO_LINKS if key is None else plan.state.graph.users.spans[key : key + 1]


def _from_links(plan: Plan, spans: Array) -> Queries:
    links = _links_at(plan, spans)
    return _queries(plan, links, links)


def _links_at(plan: Plan, spans: Array) -> Rows:
    users = plan.state.graph.users
    return Rows(spans, users.cells, users.seconds)


def _queries(plan: Plan, sources: Rows, linked: Rows) -> Queries:
    if plan.options.include_linked:
        linked = linked._replace(spans=np.zeros_like(linked.spans))
    return Queries(sources, linked)
