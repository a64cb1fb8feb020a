"""Many users' lists in one call. A short list costs less than the Python around it."""

import numpy as np

from heatlink.arrays import Array, kernel
from heatlink.diffusion import search
from heatlink.diffusion.chain import View
from heatlink.diffusion.family import DIFFUSION, Formula
from heatlink.diffusion.layout import NO_CACHE, Cached, Candidates, Scratch, scratch_for
from heatlink.diffusion.walk import UNLIMITED, row_of
from heatlink.graph.adjacency import NO_KEYS, Graph
from heatlink.graph.rows import Rows


def diffuse_each(
    view: View, users: Array, formula: Formula, among: Candidates, count: int, include_linked: bool
) -> tuple[Array, Array]:
    """Users × `count` of items and of scores, which are 0 where diffusion found no more."""
    graph, recent, cached, _ = view
    lists = np.zeros((len(users), count), np.uint32), np.zeros((len(users), count))
    if formula.kind == DIFFUSION:
        data = graph.users, graph.items, recent, cached
        _top_each(*data, users, formula, among, include_linked, scratch_for(graph), *lists)
    return lists


def compile_kernels() -> None:
    view = View(Graph((0, 0), NO_KEYS, NO_KEYS).snapshot, np.zeros(0, np.int32), NO_CACHE)
    among = Candidates(np.zeros(0, bool), 0, NO_KEYS, 0)
    diffuse_each(view, np.zeros(0, np.int64), Formula(), among, 1, False)


@kernel
def _top_each(
    users: Rows,
    items: Rows,
    recent: Array,
    cached: Cached,
    chosen: Array,
    f: Formula,
    among: Candidates,
    include_linked: bool,
    s: Scratch,
    page_items: Array,
    page_scores: Array,
) -> None:
    count = page_items.shape[1]
    for row, user in enumerate(chosen):
        own = row_of(users, user)
        excluded = np.concatenate((own[:0] if include_linked else own, among.excluded))
        others = Candidates(among.listable, among.stamp, excluded, among.min_degree)
        keys, scores, _ = search.top(
            users, items, recent, cached, own, f, others, count, s, UNLIMITED
        )
        for place in range(len(keys)):
            page_items[row, place] = keys[place]
            page_scores[row, place] = scores[place]
