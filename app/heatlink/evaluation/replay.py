"""Predicting each held-out link from all the links before it.

Rows are in order of time, so the graph of any moment is the whole graph with shorter rows. A replay
keeps its own degrees and recent counts, and moves them forward from one prediction to the next.
"""

import math
import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array
from heatlink.datasets.state import State
from heatlink.evaluation import metrics, splits
from heatlink.evaluation.ranker import Ranker
from heatlink.evaluation.trial import Measures, Round, Trial, listable_in
from heatlink.graph.leaders import Leaders
from heatlink.graph.links import NO_LINKS, Links
from heatlink.graph.rows import Rows
from heatlink.graph.timeline import as_events
from heatlink.lists.blocks import Columns, joined
from heatlink.lists.plan import Plan
from heatlink.schemas.recommendations import Options
from heatlink.scoring.algorithms import Parameters
from heatlink.times import LATEST

BLOCK = 20  # predictions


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
        self, scorings: list[Parameters], users: Array, with_ranks: bool, round_: Round
    ) -> list[Measures]:
        for step in self._unmade_steps:
            self._steps.append(step)
            round_.tick(0)
        chosen = np.flatnonzero(np.isin(self._asked.users, users))
        askers, wanted = self._asked.users[chosen], self._asked.items[chosen]
        own = threading.local()  # each thread moves a state of its own forward

        def predict(row: int) -> Columns:
            if getattr(own, "taken", math.inf) > chosen[row] + 1:
                own.state, own.taken = self._rewound(), 0
            for step in self._steps[own.taken : chosen[row] + 1]:
                _take(step, own.state)
            own.taken, plan = chosen[row] + 1, Plan(own.state, self._options, *scorings)
            ranker = Ranker(plan, listable_in(own.state, self._options)) if with_ranks else None
            return self._listed(plan, askers[row : row + 1], ranker, [wanted[row : row + 1]])

        rows = range(len(chosen))
        blocks = [slice(start, start + BLOCK) for start in rows[::BLOCK]]
        made = round_.run(lambda block: joined(map(predict, rows[block])), blocks)
        lists, ranks = made["lists"], made["ranks"]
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

        users, items = shortened(last.users, first.users), shortened(last.items, first.items)
        graph = first._replace(users=users, items=items, arena=last.arena)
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
