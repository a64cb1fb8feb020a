"""A request's options, resolved once against one version of a dataset."""

from typing import Any

from heatlink.arrays import Array
from heatlink.datasets.state import State
from heatlink.lists.eligibility import eligible_for
from heatlink.schemas.recommendations import Options
from heatlink.scoring.algorithms import Parameters, formula_of
from heatlink.scoring.top import Task, sharing_a_walk


class Plan:
    """Serves any number of lists, in any threads, while `state.engine.gate` is held to read."""

    def __init__(
        self, state: State, options: Options, *scorings: Parameters, for_basket: bool = False
    ) -> None:
        """Each query gets a list under each of the `scorings`, which must share a walk."""
        self.state, self.options, self.scorings = state, options, scorings
        self.view, self.for_basket = state.view(), for_basket
        formulas = sharing_a_walk(*map(formula_of, scorings))
        self.task = Task(formulas, eligible_for(state, options), options.offset + options.limit)
        self.popular: tuple[int, Array] | None = None
        """How many popular items the fill has asked for so far, and those that it got."""

    @classmethod
    def of(cls, state: State, options: Options, for_basket: bool = False) -> "Plan":
        defaults = state.settings["similar_defaults" if for_basket else "defaults"]
        scoring = options.resolved if options.given else defaults
        return cls(state, options, scoring, for_basket=for_basket)

    @property
    def stated(self) -> dict[str, Any]:
        """What an answer says besides its items."""
        scoring, version = self.scorings[0], self.state.version
        return {"algorithm": None, "lambda": None, **scoring, "version": version}
