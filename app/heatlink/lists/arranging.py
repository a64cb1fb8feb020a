"""Putting one list together place by place, where more than its scores decide it.

Each place takes the next item of a stream that is not yet listed and that `max_per` allows. A
longer list therefore begins with the shorter one, and pages agree.
"""

from collections.abc import Callable, Iterator
from enum import IntEnum
from itertools import chain, count, repeat

import numpy as np

from heatlink.arrays import Array
from heatlink.graph.adjacency import as_keys
from heatlink.graph.rows import Rows
from heatlink.lists import content, fill
from heatlink.lists.eligibility import eligible_for
from heatlink.lists.plan import Plan
from heatlink.schemas.rules import Condition, Rules
from heatlink.scoring.algorithms import formula_of
from heatlink.scoring.formula import OVERLAP, WELL_KNOWN
from heatlink.scoring.query import Eligible
from heatlink.scoring.top import NO_ITEM, Queries, Task, sharing_a_walk, top

DEEPER = 4


class Origin(IntEnum):
    """How an item came into a list. Exports store these numbers."""

    BY_SCORE = 0
    """Scored, or else popular."""
    PINNED = 1
    RELATED = 2
    CONTENT = 3


Used = dict[str | float, int]
Entry = tuple[int, float, Origin]
Ranking = Callable[[Eligible, int], list[Entry]]
"""The best so many of some eligible items."""


class Quotas:
    """How many of a list's items so far have each value that `max_per` limits."""

    def __init__(self, plan: Plan) -> None:
        self._values_of = plan.state.items.values_of
        self._used = [(*quota, Used()) for quota in plan.options.quotas]

    def admit(self, item: int, always: bool = False) -> bool:
        gained = []
        for field, most, used in self._used:
            for value in self._values_of(field, item):
                if (so_far := used.get(value, 0)) >= most and not always:
                    return False
                gained.append((used, value, so_far + 1))
        for used, value, number in gained:
            used[value] = number
        return True

    def rules_against_the_full(self) -> Rules:
        return Rules(
            tuple(
                (Condition.equal(field, value, is_negated=True),)
                for field, most, used in self._used
                for value in sorted(used, key=str)
                if used[value] >= most
            )
        )


def thinned(plan: Plan, items: Array, scores: Array) -> bool:
    """Apply quotas alone, in place, if the ranked items are enough for the list. Most are."""
    admit, places = Quotas(plan).admit, []
    for place, item in enumerate(items.tolist()):
        if item != NO_ITEM and admit(item):
            places.append(place)
            if (found := len(places)) == plan.places:
                if place >= found:
                    items[:found], scores[:found] = items.take(places), scores.take(places)
                return True
    return False


class Arrangement:
    """Of one query under one of a plan's scorings."""

    def __init__(self, plan: Plan, queries: Queries, row: int, scoring: int, budget: int) -> None:
        self._plan, self._queries, self._row = plan, queries, row
        self._scoring, self._budget = scoring, budget
        self._listed: dict[int, Entry] = {}
        self._scored_items: list[int] = []
        self._quotas = Quotas(plan)

    def entries(self, items: Array, scores: Array) -> list[Entry]:
        """From the top of the ranking by score."""
        plan, options, listed = self._plan, self._plan.options, self._listed
        for item in self._pinned() if options.pin else ():
            self._take((item, 0.0, Origin.PINNED), always=True)
        first = _entries(items, scores, Origin.BY_SCORE)
        main = chain.from_iterable(self._streams(first))
        new = self._deepening(self._new) if options.explore else iter(())
        explored = 0
        for place in range(len(listed), plan.places):
            explores = place % options.limit >= options.limit - options.explore
            if any(map(self._take, chain(new, main) if explores else main)):
                explored += explores
            elif explored < options.explore and any(map(self._take, new)):  # a short list has room
                explored += 1
            else:
                break
        return list(listed.values())[: plan.places]

    def _take(self, entry: Entry, always: bool = False) -> bool:
        item = entry[0]
        if item in self._listed or not self._quotas.admit(item, always):
            return False
        self._listed[item] = entry
        return True

    def _streams(self, first: list[Entry]) -> Iterator[Iterator[Entry]]:
        plan, formula = self._plan, self._plan.task.formulas.first
        if formula.is_personal:
            yield self._deepening(self._scored, first)
            if not plan.fills:
                return
            if plan.for_basket and formula.kind == OVERLAP:
                self._scored_items = [item for item, score, _ in self._listed.values() if score]
                yield self._deepening(self._related)
            yield self._deepening(self._alike)
        yield self._deepening(self._popular)

    def _deepening(self, ranking: Ranking, first: list[Entry] | None = None) -> Iterator[Entry]:
        """A whole ranking, made only as far as it is read. It may repeat itself."""
        eligible, depth = self._plan.task.eligible, self._plan.task.count
        for turn in count():
            found = ranking(eligible, depth) if turn or first is None else first
            yield from found
            if len(found) < depth:
                return
            depth = DEEPER * self._plan.places
            eligible = self._within_the_quotas() if turn else eligible

    def _within_the_quotas(self) -> Eligible:
        """Where few values fill the catalogue, ranking ever deeper would read all of it."""
        options = self._plan.options
        rules = options.rules & self._quotas.rules_against_the_full()
        return eligible_for(self._plan.state, rules, options.exclude, self._budget)

    def _pinned(self) -> list[int]:
        state, eligible = self._plan.state, self._plan.task.eligible
        blocked = state.marks.blocked_by(int(self._queries.users[self._row]))
        barred = {*blocked.tolist(), *eligible.excluded.tolist()}
        keys = state.items.names.keys.get_each(self._plan.options.pin)
        return [key for key in keys if key is not None and key not in barred and eligible.mask[key]]

    def _top(self, query: Queries, eligible: Eligible, depth: int) -> tuple[Array, Array]:
        formulas = sharing_a_walk(formula_of(self._plan.scorings[self._scoring]))
        lists = top(self._plan.view, query, Task(formulas, eligible, depth), self._budget)
        return lists.items[0, 0], lists.scores[0, 0]

    def _scored(self, eligible: Eligible, depth: int) -> list[Entry]:
        return _entries(*self._top(self._queries.only(self._row), eligible, depth), Origin.BY_SCORE)

    def _related(self, eligible: Eligible, depth: int) -> list[Entry]:
        """Go on from the well-known items of the list, which no single user can have linked to
        others."""
        found = as_keys(self._scored_items)
        known = found[self._plan.view.graph.items.degrees[found] >= WELL_KNOWN]
        left_out = np.concatenate((self._queries.left_out.of(self._row), found))
        items, _ = self._top(Queries(Rows.single(known), Rows.single(left_out)), eligible, depth)
        return _unscored(items[items != NO_ITEM].tolist(), Origin.RELATED)

    def _alike(self, eligible: Eligible, depth: int, only_new: bool = False) -> list[Entry]:
        query = self._queries.only(self._row)
        items = content.alike(self._plan.state, query, eligible, depth, self._budget, only_new)
        return _unscored(items, Origin.CONTENT)

    def _new(self, eligible: Eligible, depth: int) -> list[Entry]:
        return self._alike(eligible, depth, only_new=True)

    def _popular(self, eligible: Eligible, depth: int) -> list[Entry]:
        left_out = {NO_ITEM, *self._queries.left_out.of(self._row).tolist()}
        lists = fill.popular(self._plan, eligible, depth + len(left_out), self._budget)
        items = lists[self._scoring % len(lists), : depth + len(left_out)].tolist()
        return _unscored([item for item in items if item not in left_out], Origin.BY_SCORE)


def _entries(items: Array, scores: Array, origin: Origin) -> list[Entry]:
    keys = items.tolist()
    found = keys.index(NO_ITEM) if keys and keys[-1] == NO_ITEM else len(keys)
    return list(zip(keys[:found], scores.tolist(), repeat(origin), strict=False))


def _unscored(items: list[int], origin: Origin) -> list[Entry]:
    return [(item, 0.0, origin) for item in items]
