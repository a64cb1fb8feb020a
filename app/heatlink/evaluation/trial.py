"""One split, ready to score candidates on. Its lists come from the pipeline that serves."""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from heatlink.arrays import Array, cores
from heatlink.datasets.state import State
from heatlink.evaluation import metrics
from heatlink.evaluation.ranker import Ranker
from heatlink.graph.arena import Batch
from heatlink.graph.links import Links
from heatlink.graph.rows import RowStore
from heatlink.lists import pipeline, sources, warmup
from heatlink.lists.eligibility import eligible_for
from heatlink.lists.plan import Plan
from heatlink.schemas.recommendations import Options
from heatlink.scoring.algorithms import Parameters, formula_of
from heatlink.scoring.formula import Formula
from heatlink.scoring.top import NO_ITEM
from heatlink.scoring.walk import is_plain

# Candidates that share a walk are scored together, as many as keep these arrays small.
MAX_CELLS = 30_000_000
Measures = dict[str, Any]
Tick = Callable[[int], None]
"""Hears of every few lists made, and may raise to break off."""


class Trial:
    """Each user gets one list, from the training links, against all their held-out links."""

    def __init__(self, train: State, probe: Links, options: Options, cache_bytes: int) -> None:
        self.state, self._options, self._cache_bytes = train, options, cache_bytes
        self._listable = listable_in(train, options)
        probe, is_known = probe[self._listable[probe.items]], train.graph.users.degrees > 0
        held = Batch(probe.users, probe.items, probe.seconds)
        self._probe = RowStore.of_links(len(is_known), held).rows
        self.users = np.flatnonzero(is_known & (self._probe.degrees > 0))
        """Those with links on both sides. Any other would get one list whatever the candidate."""
        self.bystanders = np.flatnonzero(is_known & (self._probe.degrees == 0))
        """With nothing held out, they count only towards popularity, diversity and coverage."""
        self.new_users = int(np.count_nonzero(self._probe.degrees)) - len(self.users)
        self.train_links, self.probe_links = train.graph.links, len(probe)
        self.is_sample = False
        """Whether some held-out links that could be scored never are."""

    @property
    def nbytes(self) -> int:
        engine = self.state.engine
        return engine.graph.nbytes + engine.cached_bytes + self.state.timeline.nbytes

    def lists_for(self, users: Array) -> int:
        """How many lists each candidate makes."""
        return len(users)

    def measure(
        self, candidates: Sequence[Parameters], users: Array, with_ranks: bool, tick: Tick
    ) -> list[Measures]:
        """Each candidate's measures: accuracy and ranking score by user, the others overall."""
        walks: dict[Formula, list[int]] = {}
        for index, candidate in enumerate(candidates):
            walks.setdefault(formula_of(candidate).walk, []).append(index)
        results: dict[int, Measures] = {}
        places = self.lists_for(users) * self._options.limit
        size = max(MAX_CELLS // max(len(self._listable), places), 1)
        for indices in walks.values():
            for group in (indices[start : start + size] for start in range(0, len(indices), size)):
                scorings = [candidates[index] for index in group]
                measured = self._measure(scorings, users, with_ranks, tick)
                results.update(zip(group, measured, strict=True))
        return [results[index] for index in range(len(candidates))]

    def _measure(
        self, scorings: list[Parameters], users: Array, with_ranks: bool, tick: Tick
    ) -> list[Measures]:
        """Of candidates that share a walk."""
        if is_plain(formula_of(scorings[0])):
            self.state.engine.settle(self._cache_bytes, for_all_heat=True)
        plan = Plan(self.state, self._options, *scorings)
        shape = len(users), len(scorings), self._options.limit
        lists, rank_sums = np.full(shape, NO_ITEM, np.int32), np.zeros(shape[:2])
        hits, ranker = np.zeros(shape, bool), Ranker(plan, self._listable) if with_ranks else None

        def score(block: slice) -> None:
            rows, is_held = range(len(users))[block], np.zeros(len(self._listable) + 1, bool)
            if ranker:
                held_out = map(self._probe.of, users[block])
                made, rank_sums[block] = ranker.run(users[block], held_out)
            else:
                made = pipeline.run(plan, sources.of_user_keys(plan, users[block])).items
            lists[block, :, : made.shape[2]] = made
            for row in rows:
                is_held[held := self._probe.of(users[row])] = True
                hits[row], is_held[held] = is_held[lists[row]], False
            tick(len(rows) * len(scorings))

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
            for place in range(len(scorings))
        ]


def listable_in(state: State, options: Options) -> Array:
    eligible = eligible_for(state, options)
    listable = eligible.mask.copy()
    listable[eligible.excluded] = False
    return listable


@functools.cache
def compile_kernels() -> None:
    state, links = warmup.toy_dataset()
    trial = Trial(state, links[-1:], Options(), 0)
    trial.measure([state.settings["defaults"]], trial.users, True, lambda lists: None)
