"""A trial in which each user gets one list, against all their held-out links."""

import functools

import numpy as np

from heatlink.arrays import Array
from heatlink.datasets.state import State
from heatlink.evaluation import metrics
from heatlink.evaluation.ranker import Ranker
from heatlink.evaluation.trial import Measures, Round, Trial
from heatlink.graph.arena import Batch
from heatlink.graph.links import Links
from heatlink.graph.rows import RowStore
from heatlink.lists import pipeline, warmup
from heatlink.lists.blocks import Columns
from heatlink.lists.plan import Plan
from heatlink.schemas.recommendations import Options
from heatlink.scoring.algorithms import Parameters, formula_of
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
        self, scorings: list[Parameters], users: Array, with_ranks: bool, round_: Round
    ) -> list[Measures]:
        if is_plain(formula_of(scorings[0])):
            self.state.engine.settle(self._cache_bytes, for_all_heat=True)
        plan = Plan(self.state, self._options, *scorings)
        ranker = Ranker(plan, self._listable) if with_ranks else None

        def score(block: slice) -> Columns:
            held_out = [*map(self._probe.of, users[block])]
            made = self._listed(plan, users[block], ranker, held_out)
            hits, is_held = (
                np.zeros_like(made["lists"], bool),
                np.zeros(len(self._listable) + 1, bool),
            )
            for row, held in enumerate(held_out):
                is_held[held] = True
                hits[row], is_held[held] = is_held[made["lists"][row]], False
            return made | {"hits": hits}

        made = round_.run(score, pipeline.blocks(plan, len(users)))
        lists, hits, rank_sums = made["lists"], made["hits"], made["ranks"]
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
