"""The one way to a list: source items, diffusion, filters, top L, fill."""

import itertools
from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array
from heatlink.diffusion import kernels
from heatlink.diffusion.explain import explain
from heatlink.diffusion.family import BY_RECENT, DIFFUSION, Formula
from heatlink.diffusion.kernels import UNLIMITED
from heatlink.diffusion.layout import Cached, Candidates, scratch_for
from heatlink.graph.adjacency import NO_KEYS, Snapshot

FILL = Formula(kind=BY_RECENT)

new_stamp = itertools.count().__next__
"""A value for `Candidates.stamp` that nothing has had."""


class OverBudget(Exception):
    """The query needs more work than its caller allowed."""


class View(NamedTuple):
    """One version of everything that scores depend on."""

    graph: Snapshot
    recent: Array
    cached: Cached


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
    items, scores = _top(view, sources, formula, among, count, budget)
    if formula.kind != DIFFUSION:
        return Ranking(items, scores[:0])
    if fill and len(items) < count:
        rest = among._replace(excluded=np.concatenate((among.excluded, items)))
        popular, _ = _top(view, NO_KEYS, FILL, rest, count - len(items), budget)
        items = np.concatenate((items, popular))
    return Ranking(items, scores)


def reasons(view: View, sources: Array, formula: Formula, items: Array) -> tuple[Array, Array]:
    graph = view.graph
    scratch = scratch_for(graph)
    return explain(graph.users, graph.items, view.cached, sources, formula, items, scratch)


def _top(
    view: View, sources: Array, formula: Formula, among: Candidates, count: int, budget: int
) -> tuple[Array, Array]:
    graph, recent, cached = view
    items, scores, finished = kernels.top(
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
