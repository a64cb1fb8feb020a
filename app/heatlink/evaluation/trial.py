"""One split, ready to score candidates on. Its lists come from the pipeline that serves."""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from heatlink.arrays import Array, cores
from heatlink.datasets.state import State
from heatlink.evaluation import metrics
from heatlink.graph.links import Links
from heatlink.graph.rows import RowStore
from heatlink.lists import pipeline, sources, warmup
from heatlink.lists.eligibility import eligible_for
from heatlink.lists.fill import EVERYBODY
from heatlink.lists.plan import Plan
from heatlink.schemas.recommendations import Options
from heatlink.scoring.algorithms import Parameters, formula_of
from heatlink.scoring.formula import Formula
from heatlink.scoring.selection import Scaling, item_factors
from heatlink.scoring.top import NO_ITEM, top
from heatlink.scoring.walk import is_plain

# Candidates that share a walk are scored together, as many as keep these arrays small.
MAX_CELLS = 30_000_000
Tick = Callable[[int], None]
"""Hears of every few lists made, and may raise to break off."""


class Trial:
    def __init__(self, train: State, probe: Links, options: Options, cache_bytes: int) -> None:
        self.state, self._options, self._cache_bytes = train, options, cache_bytes
        eligible = eligible_for(train, options)
        self._listable = eligible.mask.copy()
        self._listable[eligible.excluded] = False
        probe, is_known = probe[self._listable[probe.items]], train.graph.users.degrees > 0
        self._probe = RowStore.of_links(len(is_known), probe.users, probe.items).rows
        self.users = np.flatnonzero(is_known & (self._probe.degrees > 0))
        """Those with links on both sides. Any other would get one list whatever the candidate."""
        self.bystanders = np.flatnonzero(is_known & (self._probe.degrees == 0))
        """With nothing held out, they count only towards popularity, diversity and coverage."""
        self.new_users = int(np.count_nonzero(self._probe.degrees)) - len(self.users)
        self.train_links, self.probe_links = train.graph.links, len(probe)

    @property
    def nbytes(self) -> int:
        engine = self.state.engine
        return engine.graph.nbytes + engine.cached_bytes + self.state.timeline.nbytes

    def measure(
        self, candidates: Sequence[Parameters], users: Array, with_ranks: bool, tick: Tick
    ) -> list[dict[str, Any]]:
        """Each candidate's measures: accuracy and ranking score by user, the others overall."""
        walks: dict[Formula, list[int]] = {}
        for index, candidate in enumerate(candidates):
            walks.setdefault(formula_of(candidate).walk, []).append(index)
        if any(map(is_plain, walks)):
            self.state.engine.settle(self._cache_bytes, for_all_heat=True)
        results: dict[int, dict[str, Any]] = {}
        size = max(MAX_CELLS // max(len(self._listable), len(users) * self._options.limit), 1)
        for indices in walks.values():
            for group in (indices[start : start + size] for start in range(0, len(indices), size)):
                plan = Plan(self.state, self._options, *(candidates[index] for index in group))
                results.update(
                    zip(group, self._measure(plan, users, with_ranks, tick), strict=True)
                )
        return [results[index] for index in range(len(candidates))]

    def _measure(
        self, plan: Plan, users: Array, with_ranks: bool, tick: Tick
    ) -> list[dict[str, Any]]:
        shape = len(users), len(plan.scorings), self._options.limit
        lists, rank_sums = np.full(shape, NO_ITEM, np.int32), np.zeros(shape[:2])
        hits, ranker = np.zeros(shape, bool), _Ranker(plan, self._listable) if with_ranks else None

        def score(block: slice) -> None:
            rows, is_held = range(len(users))[block], np.zeros(len(self._listable) + 1, bool)
            if ranker:
                made, rank_sums[block] = ranker.run(users[block], self._probe.of)
            else:
                made = pipeline.run(plan, sources.of_user_keys(plan, users[block])).items
            lists[block, :, : made.shape[2]] = made
            for row in rows:
                is_held[held := self._probe.of(users[row])] = True
                hits[row], is_held[held] = is_held[lists[row]], False
            tick(len(rows) * len(plan.scorings))

        with ThreadPoolExecutor(cores()) as pool:
            list(pool.map(score, pipeline.blocks(plan, len(users))))
        held_out = self._probe.degrees[users].astype(int)
        hits, rank_sums, held_out = (each[held_out > 0] for each in (hits, rank_sums, held_out))
        degrees, catalogue = self.state.graph.items.degrees, int(self._listable.sum())
        return [
            metrics.accuracy(hits[:, place], held_out)
            # Scaled so that the mean over users is the paper's mean over probe links.
            | {"ranking_score": rank_sums[:, place] / held_out.mean()}
            | metrics.spread(lists[:, place], degrees, catalogue)
            for place in range(len(plan.scorings))
        ]


class _Ranker:
    """Makes lists one at a time, to see from the same walk how far down each held-out item is."""

    def __init__(self, plan: Plan, listable: Array) -> None:
        self._plan, self._listable, self._shared = plan, listable, None
        degrees, formulas = plan.state.graph.items.degrees.copy(), plan.task.formulas
        scalings = map(Scaling, formulas.item_exponents, formulas.trends)
        self._factors = np.array([item_factors(degrees, plan.state.recent, s) for s in scalings])
        if not formulas.first.is_personal:
            top(plan.view, EVERYBODY, plan.task, heat=(heat := np.zeros(len(listable))))
            self._shared = metrics.SharedRanks(heat * self._factors, listable)

    def run(self, users: Array, held_out_of: Callable[[int], Array]) -> tuple[Array, Array]:
        """The users' lists, and the sums of their held-out items' relative ranks."""
        plan, eligible, catalogue = self._plan, self._listable.copy(), int(self._listable.sum())
        heat, lists, sums = np.zeros(len(eligible)), [], np.zeros((len(users), len(self._factors)))
        for row, user in enumerate(users.tolist()):
            made = pipeline.run(plan, sources.of_user_keys(plan, users[row : row + 1]), heat=heat)
            own, held = plan.state.graph.users.of(user), held_out_of(user)
            if self._shared and len(held):
                sums[row] = self._shared.of(own, held)
            elif len(held):
                size, eligible[own] = catalogue - int(eligible[own].sum()), False
                sums[row] = metrics.relative_ranks(
                    heat, made.heated, self._factors, eligible, size, held
                )
                eligible[own] = self._listable[own]
            heat[made.heated] = 0
            lists.append(made.items)
        return np.concatenate(lists), sums


@functools.cache
def compile_kernels() -> None:
    state, links = warmup.toy_dataset()
    trial = Trial(state, links[-1:], Options(), 0)
    trial.measure([state.settings["defaults"]], trial.users, True, lambda lists: None)
