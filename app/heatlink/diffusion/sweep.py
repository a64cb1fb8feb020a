"""Many lists at once, for formulas that share a walk."""

import threading
from collections.abc import Sequence

import numpy as np

from heatlink.arrays import Array, kernel
from heatlink.diffusion import bounds, chain, ranks, walk
from heatlink.diffusion.family import DIFFUSION, Formula, uses_rows
from heatlink.diffusion.intrinsics import borrowed
from heatlink.diffusion.layout import Cached, Candidates, Scratch, Weights, scratch_for
from heatlink.diffusion.search import Query, search_walked
from heatlink.diffusion.walk import EVERY_ITEM, UNLIMITED
from heatlink.graph.adjacency import NO_KEYS
from heatlink.graph.rows import Rows


class Sweep:
    """`chain.rank`, with its fill, for each formula. Any number of threads may use it."""

    def __init__(
        self, view: chain.View, formulas: Sequence[Formula], among: Candidates, count: int
    ) -> None:
        self._view, self._formula, self._among = view, formulas[0], among
        self._variants = np.array([(formula.a, formula.trend) for formula in formulas])
        self._local = threading.local()
        self.is_personal = formulas[0].kind == DIFFUSION
        # Diffusion formulas reach the same items, so one fill serves all. `popular` is all fill.
        fills: Sequence[tuple[slice | int, Formula]] = (
            [(slice(None), chain.FILL)] if self.is_personal else list(enumerate(formulas))
        )
        longest = count + int(view.graph.users.degrees.max())
        self._fills = [
            (rows, chain.rank(view, NO_KEYS, formula, among, longest, fill=False).items)
            for rows, formula in fills
        ]

    def lists(self, own: Array, lists: Array, heat: Array) -> Array:
        """Fill `lists`, formulas × places, for the user who has the items `own`.

        For `heat` and the result, see `_sweep`.
        """
        lists[:] = -1
        hot = self._diffuse(own, lists, heat) if self.is_personal else NO_KEYS
        if lists[0, -1] < 0:
            places, found = lists.shape[1], int((lists[0] >= 0).sum())
            taken = {*own.tolist(), *lists[0, :found].tolist()}
            for rows, popular in self._fills:
                leading = popular[: len(own) + places].tolist()
                fill = [item for item in leading if item not in taken][: places - found]
                lists[rows, found : found + len(fill)] = fill
        return hot

    def shared_heat(self) -> Array:
        """Every item's heat, where it is not personal."""
        graph, recent, _, _ = self._view
        scratch, size = scratch_for(graph), len(recent)
        reached = walk.popularity(graph.items, recent, NO_KEYS, self._formula, scratch, size)
        heat = scratch.heat[:size].copy()
        walk.cool(scratch, size, reached)
        return heat

    def _diffuse(self, own: Array, lists: Array, heat: Array) -> Array:
        graph, recent, cached, _ = self._view
        if not hasattr(self._local, "kept"):
            self._local.kept = Weights.blank(len(lists), len(recent))
        return _sweep(
            graph.users,
            graph.items,
            recent,
            cached,
            own,
            self._formula,
            self._variants,
            self._among._replace(excluded=own),
            scratch_for(graph),
            self._local.kept,
            lists,
            heat,
        )


@kernel
def _sweep(
    users: Rows,
    items: Rows,
    recent: Array,
    cached: Cached,
    sources: Array,
    f: Formula,
    variants: Array,
    among: Candidates,
    s: Scratch,
    kept: Weights,
    lists: Array,
    heat: Array,
) -> Array:
    """`search.top` for each (a, trend) in `variants`, from one walk, into `lists` padded with -1.

    Each variant has a row of `kept`. If `heat` has room, this returns the items reached, and writes
    there their heat: the score before the division by degree and the trend. The cached rows must be
    exact and up to date.
    """
    users, items, recent, cached, among, s = borrowed((users, items, recent, cached, among, s))
    size = len(items.spans)
    own, walked = bounds.split(cached, sources if uses_rows(f) else sources[:0])
    reached = walk.conduct(users, items, walked if len(own.slots) else sources, f, s, UNLIMITED)
    if len(own.slots):
        bounds.add_exact_rows(cached, own.exact, size, s.heat)
        reached = EVERY_ITEM
    hot = s.reached[: max(reached, 0) if len(heat) else 0].copy()
    if len(heat) and reached == EVERY_ITEM:
        hot = walk.nonzero(s.heat, size, s.reached, reached).copy()
    for item in hot:
        heat[item] = s.heat[item]
    for variant in range(len(variants)):
        g = Formula(variants[variant, 0], f.b, f.c, f.q, f.h, variants[variant, 1], f.kind)
        weights = Weights(kept.values[variant], kept.key[variant])
        best = [(0.0, 0)] * lists.shape[1]
        query = Query(users, items, recent, cached, own, g, among, s, reached)
        search_walked(query, weights, best)
        keys, _ = ranks.drain(best)
        for place in range(lists.shape[1]):
            lists[variant, place] = np.int64(keys[place]) if place < len(keys) else -1
    walk.cool(s, size, reached)
    return hot
