"""A trial in which each user gets one list, against all their held-out links."""

import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from heatlink.arrays import Array, cores
from heatlink.datasets.state import State
from heatlink.evaluation import metrics
from heatlink.evaluation.ranker import Ranker
from heatlink.evaluation.trial import Measures, Tick, Trial
from heatlink.graph.arena import Batch
from heatlink.graph.links import Links
from heatlink.graph.rows import RowStore
from heatlink.lists import pipeline, sources, warmup
from heatlink.lists.plan import Plan
from heatlink.schemas.recommendations import Options
from heatlink.scoring.algorithms import Parameters, formula_of
from heatlink.scoring.top import NO_ITEM
from heatlink.scoring.walk import is_plain


class StaticTrial(Trial):
    def __init__(self, train: State, probe: Links, options: Options, cache_bytes: int) -> None:
        super().__init__(train, probe, options)
        probe, is_known = probe[self._listable[probe.items]], train.graph.users.degrees > 0
        held = Batch(probe.users, probe.items, probe.seconds)
        self._probe, self._cache_bytes = RowStore.of_links(len(is_known), held).rows, cache_bytes
        self.users = np.flatnonzero(is_known & (self._probe.degrees > 0))
        self.bystanders = np.flatnonzero(is_known & (self._probe.degrees == 0))
        self.new_users = int(np.count_nonzero(self._probe.degrees)) - len(self.users)

    def lists_for(self, users: Array) -> int:
        return len(users)

    def _measure(
        self, scorings: list[Parameters], users: Array, with_ranks: bool, tick: Tick
    ) -> list[Measures]:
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


@functools.cache
def compile_kernels() -> None:
    state, links = warmup.toy_dataset()
    trial = StaticTrial(state, links[-1:], Options(), 0)
    trial.measure([state.settings["defaults"]], trial.users, True, lambda lists: None)
