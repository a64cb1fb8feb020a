"""Predicting each held-out link from all the links before it.

Rows are in order of time, so the graph of any moment is the whole graph with shorter rows. A replay
keeps its own degrees and recent counts, and moves them forward from one prediction to the next.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array, cores
from heatlink.datasets.state import State
from heatlink.evaluation import metrics, splits
from heatlink.evaluation.ranker import Ranker
from heatlink.evaluation.trial import Measures, Tick, Trial, listable_in
from heatlink.graph.leaders import Leaders
from heatlink.graph.links import NO_LINKS, Links
from heatlink.graph.rows import Rows
from heatlink.graph.timeline import as_events
from heatlink.lists import pipeline, sources
from heatlink.lists.plan import Plan
from heatlink.schemas.recommendations import Options
from heatlink.scoring.algorithms import Parameters
from heatlink.scoring.top import NO_ITEM
from heatlink.times import LATEST

TICK_EVERY = 20


class Step(NamedTuple):
    """What happened between two predictions, as the nodes whose counts go up or down by one."""

    users: Array
    items: Array
    recent_gains: Array
    recent_losses: Array


class Replay(Trial):
    """Each predicted link gets a list of its own. Means over users are weighted by their links."""

    def __init__(
        self, train: State, probe: Links, options: Options, most: int, rng: np.random.Generator
    ) -> None:
        """`probe` is in order of time, and up to `most` of it is predicted. Uses `train` up."""
        super().__init__(train, probe, options)
        is_counted = self._listable[probe.items]
        fit = np.flatnonzero(is_counted & splits.follow_others(probe, train.graph.users.degrees))
        self._asked = asked = probe[np.sort(rng.permutation(fit)[:most])]
        self.users = np.unique(asked.users)
        self.new_users = np.setdiff1d(probe.users[is_counted], probe.users[fit]).size
        self.is_sample = len(asked) < len(fit)
        self._steps: list[Step] = []
        self._unmade_steps = _steps(train, probe, probe.first_at.searchsorted(asked.first_at))
        shape = len(train.graph.users.spans), len(train.graph.items.spans)
        train.engine.add(shape, probe.users, probe.items, probe.seconds)
        train.mark_store.update(shape[0], NO_LINKS, probe)

    def lists_for(self, users: Array) -> int:
        return int(np.isin(self._asked.users, users).sum())

    def _measure(
        self, scorings: list[Parameters], users: Array, with_ranks: bool, tick: Tick
    ) -> list[Measures]:
        for step in self._unmade_steps:
            self._steps.append(step)
            tick(0)
        chosen = np.flatnonzero(np.isin(self._asked.users, users))
        askers, wanted = self._asked.users[chosen], self._asked.items[chosen]
        shape = len(chosen), len(scorings), self._options.limit
        lists, ranks = np.full(shape, NO_ITEM, np.int32), np.zeros(shape[:2])

        def predict(rows: Array) -> None:
            state, taken = self._rewound(), 0
            for row in rows.tolist():
                for step in self._steps[taken : chosen[row] + 1]:
                    _take(step, state)
                taken, user = chosen[row] + 1, askers[row : row + 1]
                plan = Plan(state, self._options, *scorings)
                if with_ranks:
                    ranker = Ranker(plan, listable_in(state, self._options))
                    made, ranks[row : row + 1] = ranker.run(user, [wanted[row : row + 1]])
                else:
                    made = pipeline.run(plan, sources.of_user_keys(plan, user)).items
                lists[row, :, : made.shape[2]] = made[0]
                if row % TICK_EVERY == 0:
                    tick(TICK_EVERY * len(scorings))

        with ThreadPoolExecutor(cores()) as pool:
            list(pool.map(predict, np.array_split(np.arange(len(chosen)), cores())))
        owners, scale = users.searchsorted(askers), len(users) / len(chosen)
        degrees, measured = self.state.engine.graph.snapshot.items.degrees, []
        for place in range(len(scorings)):
            by_link = metrics.accuracy(lists[:, place] == wanted[:, None], np.ones_like(owners))
            by_link["ranking_score"] = ranks[:, place]
            measured.append(
                {name: np.bincount(owners, values) * scale for name, values in by_link.items()}
                | metrics.spread(lists[:, place], degrees, int(self._listable.sum()))
            )
        return measured

    def _rewound(self) -> State:
        """A private state of the training links. Unlike any other, it is changed in place."""
        first, last = self.state.graph, self.state.engine.graph.snapshot

        def shortened(whole: Rows, then: Rows) -> Rows:
            return whole._replace(spans=np.column_stack((whole.spans[:, 0], then.degrees)))

        graph = first._replace(
            users=shortened(last.users, first.users), items=shortened(last.items, first.items)
        )
        recent = self.state.recent.copy()
        marks = self.state.mark_store.marks
        return replace(
            self.state, graph=graph, recent=recent, leaders=Leaders(), marks=marks, masks={}
        )


def _steps(train: State, probe: Links, known: Array) -> Iterator[Step]:
    """`known` is how many of the probe's links come before each prediction."""
    size, days = len(train.recent), train.settings["recent_days"]
    for start, stop in zip([0, *known], known, strict=False):
        new = probe[start:stop]
        events = as_events(new)
        shift = train.timeline.update(size, events, events[:0], days, LATEST)
        yield Step(new.users, new.items, *shift)


def _take(step: Step, state: State) -> None:
    if len(step.users):
        np.add.at(state.graph.users.degrees, step.users, np.uint32(1))
        np.add.at(state.graph.items.degrees, step.items, np.uint32(1))
        np.add.at(state.recent, step.recent_gains, np.int32(1))
        np.add.at(state.recent, step.recent_losses, np.int32(-1))
        state.masks.clear()  # and so the stamp, under which kernels keep what they made of these
