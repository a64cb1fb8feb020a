"""Lists for callers. Through a placement, each user gets their variant's, and it is counted."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from heatlink.arrays import Array
from heatlink.datasets.counter import ListCounter
from heatlink.datasets.receipts import Seat
from heatlink.datasets.state import State
from heatlink.lists import pipeline, sources
from heatlink.lists.answers import described
from heatlink.lists.plan import Plan
from heatlink.schemas.recommendations import Options
from heatlink.scoring.query import UNLIMITED
from heatlink.scoring.top import Queries

UNPLACED = Seat(run=0, variant=0, person=0)


class Serving:
    """One request's options, for any users."""

    def __init__(
        self, state: State, options: Options, for_basket: bool = False, budget: int = UNLIMITED
    ) -> None:
        self._state, self._options = state, options
        self._for_basket, self._budget = for_basket, budget
        self.placement = state.placements[options.placement] if options.placement else None
        self._plans: dict[int, Plan] = {}

    def seat_of(self, user: str | None) -> Seat:
        return self.placement.seat_of(user) if self.placement else UNPLACED

    def plan(self, variant: int = 0) -> Plan:
        if (plan := self._plans.get(variant)) is None:
            plan = Plan.of(self._state, self._options, self._for_basket, variant, self._budget)
            self._plans[variant] = plan
        return plan

    def by_plan(self, seats: Sequence[Seat]) -> Iterator[tuple[Plan, list[int]]]:
        """Each plan that some seats need, with their positions."""
        for variant in sorted({seat.variant for seat in seats}):
            yield self.plan(variant), [n for n, seat in enumerate(seats) if seat.variant == variant]

    def answers(
        self,
        viewers: Sequence[str | None],
        counter: ListCounter,
        queries_of: Callable[[Plan, list[str | None]], Queries] = sources.of_users,
        names_hidden: bool = True,
    ) -> list[dict[str, Any] | None]:
        """Each viewer's answer, or None if theirs is over the budget. Lists are counted last, so
        that a failure counts none."""
        seats, budget = [*map(self.seat_of, viewers)], self._budget
        answers: list[dict[str, Any] | None] = [None] * len(viewers)
        made = []
        for plan, positions in self.by_plan(seats):
            for block in pipeline.blocks(plan, len(positions)):
                queries = queries_of(plan, [viewers[position] for position in positions[block]])
                lists = pipeline.run(plan, queries, budget)
                entries = [*described(plan, queries, lists, budget, names_hidden)]
                made.append((plan.stated, positions[block], lists, entries))
        for stated, positions, lists, entries in made:
            for row, position in enumerate(positions):
                if row not in lists.over_budget:
                    answers[position] = answer = {"items": entries[row], **stated}
                    if self.placement:
                        answer |= self.receipt(counter, seats[position], lists.items[row])
        return answers

    def receipt(self, counter: ListCounter, seat: Seat, items: Array) -> dict[str, Any]:
        """Count a list that is being served, and return what its answer says of that."""
        assert self.placement is not None
        list_id = counter.serve(self._state.placements, seat, items)
        return {"list_id": list_id, "variant": self.placement.variants[seat.variant]}
