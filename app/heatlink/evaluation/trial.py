"""One split, ready to score candidates on. Its lists come from the pipeline that serves."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from heatlink.arrays import Array, in_threads
from heatlink.datasets.state import State
from heatlink.errors import Invalid
from heatlink.evaluation.ranker import Ranker
from heatlink.graph.adjacency import NO_KEYS
from heatlink.graph.links import Links
from heatlink.lists import pipeline, sources
from heatlink.lists.blocks import Columns, Mapper, Work, joined
from heatlink.lists.eligibility import eligible_for
from heatlink.lists.plan import Plan
from heatlink.schemas.recommendations import Options
from heatlink.scoring.algorithms import Parameters, formula_of
from heatlink.scoring.formula import OWN, Formula
from heatlink.scoring.top import NO_ITEM

# Candidates that share a walk are scored together, as many as keep these arrays small.
MAX_CELLS = 30_000_000
Measures = dict[str, Any]
Tick = Callable[[int], None]
"""Hears of every few lists made, and may raise to break off."""


class Round(NamedTuple):
    """The making of some scorings' lists."""

    mapper: Mapper
    tick: Tick
    scorings: list[Parameters]

    def run(self, work: Work, blocks: Sequence[slice]) -> Columns:
        reached = 0

        def ticking(block: slice) -> Columns:
            """Blocks begin in order, so those that were passed over are other workers'."""
            nonlocal reached
            passed, reached = max(block.start - reached, 0), max(block.start, reached)
            self.tick(passed * len(self.scorings))
            return work(block)

        columns = joined(self.mapper(ticking, blocks))
        self.tick((len(columns["lists"]) - reached) * len(self.scorings))
        return columns


class Trial(ABC):
    users: Array
    """Those with a link to predict, and one to predict it from."""
    new_users: int
    """How many have only the former, and so would get one list whatever the candidate."""
    bystanders: Array = NO_KEYS
    """With nothing held out, they count only towards popularity, diversity and coverage."""
    is_sample = False
    """Whether some held-out links that could be scored never are."""

    def __init__(self, train: State, probe: Links, options: Options) -> None:
        self.state, self._options, self._listable = train, options, listable_in(train, options)
        self.train_links = train.graph.links
        self.probe_links = int(np.count_nonzero(self._listable[probe.items]))

    @property
    def nbytes(self) -> int:
        engine = self.state.engine
        parts = engine.graph, self.state.timeline, self.state.mark_store
        return engine.cached_bytes + sum(part.nbytes for part in parts)

    @abstractmethod
    def lists_for(self, users: Array) -> int:
        """How many lists each candidate makes."""

    def measure(
        self,
        candidates: Sequence[Parameters],
        users: Array,
        with_ranks: bool,
        tick: Tick,
        mapper: Mapper = in_threads,
    ) -> list[Measures]:
        """Each candidate's measures: accuracy and ranking score by user, the others overall."""
        walks: dict[Formula, list[int]] = {}
        for index, candidate in enumerate(candidates):
            if formula_of(candidate).kind == OWN:
                raise Invalid(
                    "again lists a user's own items, and no split holds those out. Drop it."
                )
            walks.setdefault(formula_of(candidate).walk, []).append(index)
        results: dict[int, Measures] = {}
        places = self.lists_for(users) * self._options.limit
        size = max(MAX_CELLS // max(len(self._listable), places), 1)
        for indices in walks.values():
            for group in (indices[start : start + size] for start in range(0, len(indices), size)):
                scorings = [candidates[index] for index in group]
                measured = self._measure(scorings, users, with_ranks, Round(mapper, tick, scorings))
                results.update(zip(group, measured, strict=True))
        return [results[index] for index in range(len(candidates))]

    @abstractmethod
    def _measure(
        self, scorings: list[Parameters], users: Array, with_ranks: bool, round_: Round
    ) -> list[Measures]:
        """Of candidates that share a walk."""

    def _listed(
        self, plan: Plan, users: Array, ranker: Ranker | None, held_out: Iterable[Array]
    ) -> Columns:
        """The users' `lists`, each of the full length, and the sums of their `ranks`."""
        shape = len(users), len(plan.scorings), self._options.limit
        lists, ranks = np.full(shape, NO_ITEM, np.int32), np.zeros(shape[:2])
        if ranker:
            made, ranks = ranker.run(users, held_out)
        else:
            made = pipeline.run(plan, sources.of_user_keys(plan, users)).items
        lists[:, :, : made.shape[2]] = made
        return {"lists": lists, "ranks": ranks}


def listable_in(state: State, options: Options) -> Array:
    eligible = eligible_for(state, options.rules, options.exclude)
    listable = eligible.mask.copy()
    listable[eligible.excluded] = False
    return listable
