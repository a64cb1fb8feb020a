"""Many lists at once, for formulas that share a walk."""

import threading
from collections.abc import Sequence

import numpy as np

from heatlink.arrays import Array
from heatlink.diffusion import chain, search, walk
from heatlink.diffusion.family import DIFFUSION, Formula
from heatlink.diffusion.layout import Candidates, Weights, scratch_for
from heatlink.graph.adjacency import NO_KEYS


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

        For `heat` and the result, see `search.sweep`.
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
        return search.sweep(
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
