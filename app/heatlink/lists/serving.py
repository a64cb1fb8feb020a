"""Lists for callers. Through a placement, each user gets their variant's, and it is counted."""

from collections.abc import Iterator, Sequence
from typing import Any

from heatlink.arrays import Array
from heatlink.datasets.counter import ListCounter
from heatlink.datasets.receipts import Seat
from heatlink.datasets.state import State
from heatlink.lists.plan import Plan
from heatlink.schemas.recommendations import Options
from heatlink.scoring.query import UNLIMITED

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

    def receipt(self, counter: ListCounter, seat: Seat, items: Array) -> dict[str, Any]:
        """Count a list that is being served, and return what its answer says of that."""
        if self.placement is None:
            return {}
        list_id = counter.serve(self._state.placements, seat, items)
        return {"list_id": list_id, "variant": self.placement.variants[seat.variant]}
