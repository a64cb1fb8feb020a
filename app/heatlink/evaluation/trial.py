"""One split, ready to score candidates on."""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from heatlink.arrays import Array, cores
from heatlink.diffusion import chain
from heatlink.diffusion.engine import Engine
from heatlink.diffusion.family import BY_DEGREE, Formula, uses_rows
from heatlink.diffusion.layout import Candidates, new_stamp
from heatlink.diffusion.ranks import item_factors
from heatlink.diffusion.sweep import Sweep
from heatlink.evaluation import metrics
from heatlink.evaluation.splits import Links, Split, at_random
from heatlink.graph.adjacency import NO_KEYS, Graph, as_keys
from heatlink.graph.rows import RowStore
from heatlink.graph.timeline import Timeline, as_events
from heatlink.times import LATEST

USERS_PER_TASK = 100
# Candidates that share a walk are scored together, as many as keep these arrays small.
MAX_CELLS = 30_000_000


class Trial:
    def __init__(
        self, split: Split, listable: Array, user_count: int, recent_days: float, cache_bytes: int
    ) -> None:
        train, probe = split.train, split.probe.take(listable[split.probe.items])
        self.listable, self._cache_bytes = listable, cache_bytes
        self.engine = Engine(
            Graph((user_count, len(listable)), train.users, train.items), all_exact=True
        )
        events = as_events(train.users, train.items, train.last)
        self._recent = Timeline(len(listable), events, recent_days, LATEST).recent
        self._probe = RowStore.of_links(user_count, probe.users, probe.items).rows
        is_known = self.engine.graph.snapshot.users.degrees > 0
        self.users = np.flatnonzero(is_known & (self._probe.degrees > 0))
        """Those with links on both sides. Any other would get one list whatever the candidate."""
        self.bystanders = np.flatnonzero(is_known & (self._probe.degrees == 0))
        """With nothing held out, they count only towards popularity, diversity and coverage."""
        self.new_users = int(np.count_nonzero(self._probe.degrees)) - len(self.users)
        self.train_links, self.probe_links = len(train.users), len(probe.users)

    @property
    def nbytes(self) -> int:
        cache = self.engine.cache
        return self.engine.graph.nbytes + 4 * self.probe_links + (cache.nbytes if cache else 0)

    def measure(
        self,
        formulas: Sequence[Formula],
        users: Array,
        limit: int,
        ranks: bool = True,
        tick: Callable[[int], None] = lambda scored: None,
    ) -> list[dict[str, Any]]:
        """Each formula's measures: accuracy and ranking score by user, the others overall.

        `tick` hears of every few lists made, and may raise to break off.
        """
        walks: dict[Formula, list[int]] = {}
        for index, formula in enumerate(formulas):
            walks.setdefault(formula.walk, []).append(index)
        results: list[dict[str, Any]] = [{} for _ in formulas]
        size = max(MAX_CELLS // max(len(self.listable), len(users) * limit), 1)
        for indices in walks.values():
            for start in range(0, len(indices), size):
                group = indices[start : start + size]
                measured = self._measure(
                    [formulas[index] for index in group], users, limit, ranks, tick
                )
                for index, found in zip(group, measured, strict=True):
                    results[index] = found
        return results

    def _measure(
        self,
        formulas: list[Formula],
        users: Array,
        limit: int,
        ranks: bool,
        tick: Callable[[int], None],
    ) -> list[dict[str, Any]]:
        if uses_rows(formulas[0]):
            self.engine.settle(self._cache_bytes)
        graph = self.engine.graph.snapshot
        view = chain.View(graph, self._recent, self.engine.cached(graph))
        degrees, catalogue = graph.items.degrees, int(self.listable.sum())
        among = Candidates(self.listable, new_stamp(), NO_KEYS, 0)
        sweep = Sweep(view, formulas, among, limit)
        factors = np.array(
            [item_factors(graph.items, self._recent, f) for f in formulas if ranks], np.float32
        )
        shared = None
        if ranks and not sweep.is_personal:
            shared = metrics.SharedRanks(sweep.shared_heat() * factors, self.listable)
        lists = np.empty((len(users), len(formulas), limit), np.int32)
        hits, rank_sums = np.empty(lists.shape, bool), np.zeros(lists.shape[:2])

        def score_some(start: int) -> None:
            heat = np.zeros(len(degrees) if ranks else 0)
            eligible, is_held = self.listable.copy(), np.zeros(len(degrees) + 1, bool)
            some = users[start : start + USERS_PER_TASK].tolist()
            for row, user in enumerate(some, start):
                own, held = graph.users.of(user), self._probe.of(user)
                hot = sweep.lists(own, lists[row], heat)
                is_held[held] = True
                hits[row], is_held[held] = is_held[lists[row]], False
                if shared and len(held):
                    rank_sums[row] = shared.of(own, held)
                elif ranks and len(held):
                    size, eligible[own] = catalogue - int(eligible[own].sum()), False
                    rank_sums[row] = metrics.relative_ranks(
                        heat, hot, factors, eligible, size, held
                    )
                    eligible[own] = self.listable[own]
                heat[hot] = 0
            tick(len(some) * len(formulas))

        with ThreadPoolExecutor(cores()) as pool:
            list(pool.map(score_some, range(0, len(users), USERS_PER_TASK)))
        held_out = self._probe.degrees[users].astype(int)
        hits, rank_sums, held_out = (each[held_out > 0] for each in (hits, rank_sums, held_out))
        # Scaled so that the mean over users is the paper's mean over probe links.
        by_user = {"ranking_score": rank_sums / held_out.mean()}
        return [
            {
                name: values[:, 0]
                for name, values in metrics.accuracy(hits[:, n : n + 1], held_out).items()
            }
            | {name: values[:, n] for name, values in by_user.items()}
            | metrics.spread(lists[:, n], degrees, catalogue)
            for n in range(len(formulas))
        ]


@functools.cache
def compile_kernels() -> None:
    users, items = (as_keys(keys.ravel()) for keys in np.indices((6, 6)))
    links = Links(users, items, np.arange(36), np.arange(36))
    trial = Trial(at_random(links, 0.2, np.random.default_rng(0)), np.ones(6, bool), 6, 7, 1 << 20)
    trial.measure([Formula(), Formula(kind=BY_DEGREE)], trial.users, 2)
