"""The one way to a list: source items, diffusion, filters, top L, fill."""

from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array, with_fixed_types
from heatlink.diffusion import search
from heatlink.diffusion.explain import explain
from heatlink.diffusion.family import BY_RECENT, DIFFUSION, Formula
from heatlink.diffusion.layout import Cached, Candidates, scratch_for
from heatlink.diffusion.leaders import Leaders, popularity
from heatlink.diffusion.walk import UNLIMITED
from heatlink.graph.adjacency import NO_KEYS, Snapshot

FILL = Formula(kind=BY_RECENT)

_top_kernel, _explain_kernel = with_fixed_types(search.top), with_fixed_types(explain)


class OverBudget(Exception):
    """The query needs more work than its caller allowed."""


class View(NamedTuple):
    """One version of everything that scores depend on."""

    graph: Snapshot
    recent: Array
    cached: Cached
    leaders: Leaders = Leaders()


class Ranking(NamedTuple):
    items: Array
    scores: Array
    """Of the leading items, which diffusion found. The rest are popular items."""


def rank(
    view: View,
    sources: Array,
    formula: Formula,
    among: Candidates,
    count: int,
    fill: bool,
    budget: int = UNLIMITED,
) -> Ranking:
    """The first `count` of the list. `budget` caps the work, counted in links visited."""
    if formula.kind == DIFFUSION:
        found, scores = _top(view, sources, formula, among, count, budget)
    else:
        found, scores = NO_KEYS, np.empty(0)
    return Ranking(with_popular(view, found, formula, among, count, fill, budget), scores)


def with_popular(
    view: View,
    found: Array,
    formula: Formula,
    among: Candidates,
    count: int,
    fill: bool,
    budget: int = UNLIMITED,
) -> Array:
    """The list, given what diffusion has `found`. A `popular` list is all fill."""
    if len(found) == count or (formula.kind == DIFFUSION and not fill):
        return found
    order = FILL if formula.kind == DIFFUSION else formula
    rest = among._replace(excluded=np.concatenate((among.excluded, found)))
    return np.concatenate((found, _popular(view, order, rest, count - len(found), budget)))


def reasons(
    view: View, sources: Array, formula: Formula, items: Array, budget: int = UNLIMITED
) -> tuple[Array, Array]:
    graph, _, cached, _ = view
    because, shares, finished = _explain_kernel(
        graph.users, graph.items, cached, sources, formula, items, scratch_for(graph), budget
    )
    if not finished:
        raise OverBudget
    return because, shares


def _popular(view: View, formula: Formula, among: Candidates, count: int, budget: int) -> Array:
    leaders = view.leaders
    if formula == FILL and len(leaders.items) >= count:
        items, _ = _top(view, leaders.items, formula, among, count, budget)
        if (
            len(items) == count
            and popularity(view.recent, view.graph.items.degrees, items[-1:])[0] > leaders.floor
        ):
            return items
    return _top(view, NO_KEYS, formula, among, count, budget)[0]


def _top(
    view: View, sources: Array, formula: Formula, among: Candidates, count: int, budget: int
) -> tuple[Array, Array]:
    graph, recent, cached, _ = view
    items, scores, finished = _top_kernel(
        graph.users,
        graph.items,
        recent,
        cached,
        sources,
        formula,
        among,
        count,
        scratch_for(graph),
        budget,
    )
    if not finished:
        raise OverBudget
    return items, scores
