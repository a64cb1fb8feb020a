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
    return _from_links(plan, _spans(plan, users))


def of_user_keys(plan: Plan, keys: Array) -> Queries:
    return _from_links(plan, plan.state.graph.users.spans[keys])


def of_basket(plan: Plan, items: list[str], user: str | None) -> Queries:
    """The user's own links are only left out."""
    basket = plan.state.items.names.known(items)
    linked = Rows(_spans(plan, [user]), plan.state.graph.users.cells).of(0)
    return _queries(plan, Rows.single(basket), Rows.single(np.concatenate((basket, linked))))


def _spans(plan: Plan, users: Sequence[str | None]) -> Array:
    spans, keys = plan.state.graph.users.spans, plan.state.users.keys
    found = [
        _NO_LINKS if user is None or (key := keys.get(user)) is None else spans[key : key + 1]
        for user in users
    ]
    return found[0] if len(found) == 1 else np.concatenate([_NO_LINKS[:0], *found])


def _from_links(plan: Plan, spans: Array) -> Queries:
    links = Rows(spans, plan.state.graph.users.cells)
    return _queries(plan, links, links)


def _queries(plan: Plan, sources: Rows, linked: Rows) -> Queries:
    if plan.options.include_linked:
        linked = linked._replace(spans=np.zeros_like(linked.spans))
    return Queries(sources, left_out=linked)
