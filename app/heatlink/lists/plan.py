"""A request's options, resolved once against one version of a dataset."""

import time
from typing import Any

from heatlink.arrays import Array
from heatlink.datasets.state import State
from heatlink.lists.eligibility import eligible_for
from heatlink.schemas.recommendations import Options
from heatlink.scoring.algorithms import Parameters, formula_of
from heatlink.scoring.formula import OWN
from heatlink.scoring.query import UNLIMITED
from heatlink.scoring.top import Task, sharing_a_walk
from heatlink.scoring.walk import is_plain

QUOTA_DEPTH = 1.8
"""With `max_per`, so many times as many items as are wanted are ranked at first."""


class Plan:
    """Serves any number of lists, in any threads, while `state.engine.gate` is held to read."""

    def __init__(
        self,
        state: State,
        options: Options,
        *scorings: Parameters,
        for_basket: bool = False,
        budget: int = UNLIMITED,
    ) -> None:
        """Each query gets a list under each of the `scorings`, which must share a walk. The
        `options` have been through `resolved`."""
        self.state, self.options, self.scorings = state, options, scorings
        self.view, self.for_basket = state.view(), for_basket
        self.places = options.offset + options.limit
        self.is_arranged = bool(options.quotas or options.pin or options.explore)
        """Whether anything but the scores decides a list's order."""
        eligible = eligible_for(state, options.rules, options.exclude, budget)
        depth = int(self.places * QUOTA_DEPTH) + 1 if options.quotas else self.places
        self.task = Task(sharing_a_walk(*map(formula_of, scorings)), eligible, depth)
        if is_plain(self.task.formulas.first):
            state.engine.asked_at = time.monotonic()
        self.fills = options.fill and self.task.formulas.first.kind != OWN
        self.popular: tuple[int, Array] | None = None
        """How many popular items the fill has asked for so far, and those that it got."""

    @classmethod
    def of(
        cls,
        state: State,
        options: Options,
        for_basket: bool = False,
        variant: int = 0,
        budget: int = UNLIMITED,
    ) -> Plan:
        options, scoring = resolved(state, options, for_basket, variant)
        return cls(state, options, scoring, for_basket=for_basket, budget=budget)

    @property
    def stated(self) -> dict[str, Any]:
        """What an answer says besides its items."""
        scoring, version = self.scorings[0], self.state.version
        return {"algorithm": None, "lambda": None, **scoring, "version": version}


def resolved(
    state: State, options: Options, for_basket: bool = False, variant: int = 0
) -> tuple[Options, Parameters]:
    """A request's options with those of its placement, and its scoring.

    Only its own rules must name attributes that exist, so that a page does not break when, say, the
    last sale ends.
    """
    if options.attribute_needs:
        state.items.check(options)
    if options.placement:
        return state.placements[options.placement].resolve(options, variant, for_basket)
    defaults = state.settings["similar_defaults" if for_basket else "defaults"]
    return options, options.resolved if options.given else defaults
