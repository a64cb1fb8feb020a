"""Under any events and catalogue changes, lists with rules equal the plain formula."""

import operator
from collections import Counter
from statistics import fmean, median_high

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from heatlink import times
from heatlink.datasets import columns, edits
from heatlink.datasets.live import LiveDataset
from heatlink.graph import rows
from heatlink.graph.links import WEIGHT_UNIT
from heatlink.lists import sources
from heatlink.lists.answers import answers
from heatlink.lists.plan import Plan
from heatlink.schemas.datasets import DatasetPatch, ItemFields
from heatlink.schemas.recommendations import Options
from heatlink.scoring.rowcache import cache, engine
from heatlink.store import links, log
from tests.conftest import always_use_rows
from tests.datasets.test_live import ITEMS, USERS, items, new_row, pairs, users
from tests.support.formula import assert_is_top, dense_scores
from tests.support.rounds import rounds

KINDS = {"view": {"weight": 0.2, "relist": True}, "purchase": {"weight": 2}}
MASS = {"algorithm": "mass"}
KIND_WEIGHTS = {"view": 0.2, "purchase": 2, None: 1}
kinds = st.sampled_from([None, None, "view", "view", "purchase", "purchase", "block"])
weights = st.sampled_from([None, None, 0.5, 5, 900])
events = st.lists(st.tuples(users, items, st.integers(1, 6), kinds, weights), max_size=20)
attributes = st.fixed_dictionaries(
    {},
    optional={
        "price": st.sampled_from([None, 1, 4.5, 9]),
        "brand": st.sampled_from([None, "a", "b", ["a", "c"]]),
        "stock": st.sampled_from([None, True, False]),
    },
)
CONDITIONS = {
    "price<5": lambda item: item.get("price", 99) < 5,
    "price!=1": lambda item: item.get("price") != 1,
    "brand=a": lambda item: "a" in item.get("brand", ""),
    "brand!=b": lambda item: "b" not in item.get("brand", ""),
    "stock=true": lambda item: item.get("stock") is True,
}
conditions = st.sampled_from(sorted(CONDITIONS))
rules = st.tuples(
    st.lists(conditions, max_size=2),
    st.lists(st.tuples(conditions, st.sampled_from([0.1, 3])), max_size=2),
)


class Shop:
    """The rules of the manual, over a plain list of events."""

    def __init__(self):
        self.events, self.attributes = [], {item: {} for item in ITEMS}

    def links(self):
        found = {}
        for event in sorted(self.events, key=operator.attrgetter("at")):
            link = found.setdefault(event[:2], {"kinds": set(), "times": set(), "weight": None})
            link["kinds"].add(event.kind)
            link["times"].add(event.at)
            link["weight"] = event.weight or link["weight"]
        return found

    def expected(self, user, where, boosts, **formula):
        """The scores, and the items that may not be listed."""
        everything = self.links()
        open_links = {pair for pair, link in everything.items() if "block" not in link["kinds"]}
        own = {i: link for (u, i), link in everything.items() if u == user and (u, i) in open_links}
        given = {item: link["weight"] for item, link in own.items() if link["weight"]}
        capped = {item: min(w, 10 * median_high(given.values())) for item, w in given.items()}
        factors = {item: max(w / fmean(capped.values()), 0.01) for item, w in capped.items()}
        heat = {
            item: max(map(KIND_WEIGHTS.get, link["kinds"])) * factors.get(item, 1)
            for item, link in own.items()
        }
        scores = dense_scores(open_links, heat, **formula)
        for condition, factor in boosts:
            for item in scores:
                scores[item] *= factor if CONDITIONS[condition](self.attributes[item]) else 1
        had = {i for (u, i), link in everything.items() if u == user and link["kinds"] != {"view"}}
        unfit = {i for i in ITEMS for each in where if not CONDITIONS[each](self.attributes[i])}
        return scores, had | unfit


def listed(state, where, boosts, **options):
    given = {"where": where, "boost": [f"{condition}:{factor}" for condition, factor in boosts]}
    plan = Plan.of(state, Options.model_validate(given | {"limit": 4} | options))
    return dict(zip(USERS, answers(plan, sources.of_users(plan, USERS)), strict=True))


def test_blocks_weights_filters_and_boosts_equal_the_dense_formula(db, monkeypatch):
    always_use_rows(monkeypatch)
    monkeypatch.setattr(rows, "MIN_ARENA", 8)
    monkeypatch.setattr(cache, "CELLS_PER_STEP", 10)
    monkeypatch.setattr(engine, "FOLD_SECONDS", 0)
    monkeypatch.setattr(columns, "FEW_ITEMS", 1)

    class Machine(RuleBasedStateMachine):
        @initialize(first=events, chosen=rules, budget=st.sampled_from([0, 25_000, 1 << 20]))
        def start(self, first, chosen, budget):
            self.row, self.shop, self.rules, self.budget = new_row(db), Shop(), chosen, budget
            self.live, self.replica = LiveDataset(db, self.row), LiveDataset(db, self.row)
            self.live.current()
            self.edit(edits.configure, DatasetPatch(kinds=KINDS))
            sample = {"price": 1, "brand": "a", "stock": True}  # so that every rule is accepted
            self.edit(edits.update_items, [ItemFields(id="sample", hidden=True, attributes=sample)])
            self.add(first + [(u, i, 1, None, None) for u in USERS[:3] for i in ITEMS[:3]])
            self.live.state.engine.settle(budget)

        def edit(self, work, *arguments):
            with log.editing(db, self.row.key) as edit:
                result = work(edit, *arguments)
            self.live.follow(edit)
            return result

        @rule(chosen=events)
        def add(self, chosen):
            request = [edits.Event(u, i, day * times.DAY, *rest) for u, i, day, *rest in chosen]
            self.edit(edits.add_links, [request])
            self.shop.events += request

        @rule(chosen=pairs)
        def delete(self, chosen):
            self.edit(edits.delete_links, chosen)
            self.shop.events = [event for event in self.shop.events if event[:2] not in chosen]

        @rule(item=items)
        def delete_item(self, item):
            self.edit(edits.delete_item, self.live, item)
            self.shop.events = [event for event in self.shop.events if event.item != item]
            self.shop.attributes[item] = {}

        @rule(visitor=users, into=users)
        def merge(self, visitor, into):
            self.edit(edits.merge_users, visitor, into)
            moved = [e._replace(user=into) for e in self.shop.events if e.user == visitor]
            self.shop.events = [e for e in self.shop.events if e.user != visitor] + moved

        @rule(changes=st.dictionaries(items, attributes, max_size=6))
        def describe(self, changes):
            updates = [ItemFields(id=item, attributes=given) for item, given in changes.items()]
            self.edit(edits.update_items, updates)
            for item, given in changes.items():
                merged = self.shop.attributes[item] | given
                self.shop.attributes[item] = {k: v for k, v in merged.items() if v is not None}

        @rule(chosen=rules)
        def change_the_rules(self, chosen):
            self.rules = chosen

        @rule(steps=st.integers(1, 12))
        def keep_up(self, steps):
            for _ in range(steps):
                self.live.state.engine.maintain(self.budget, hurry=True)

        @rule()
        def restart(self):
            self.live = LiveDataset(db, self.row)
            self.live.current().engine.settle(self.budget)

        @rule(algorithm=st.sampled_from(["bhc", "ordered", "again"]), explore=st.integers(0, 1))
        def a_replica_gives_the_very_same_lists(self, **options):
            theirs = listed(self.replica.current(), *self.rules, **options)
            assert theirs == listed(self.live.state, *self.rules, **options)

        @rule()
        def quotas_skip_items_of_the_full_ranking(self):
            whole = listed(self.live.state, *self.rules, limit=len(ITEMS), fill=False)
            limited = listed(self.live.state, *self.rules, max_per="brand:1", fill=False)
            for user, ranking in whole.items():
                used, kept = Counter(), []
                for item in ranking:
                    brands = self.shop.attributes[item["id"]].get("brand", ())
                    if not any(used[brand] for brand in brands):
                        used.update(brands)
                        kept.append(item)
                assert limited[user] == kept[:4]

        @rule()
        def counts_and_weights_are_stored(self):
            state, stored = self.live.state, self.edit(links.of_users, range(1000))
            users, items = state.users.ids, state.items.names.ids
            traits = stored.users, stored.items, stored.column("count"), stored.column("weight")
            assert {
                (users[user], items[item]): (count, weight / WEIGHT_UNIT or None)
                for user, item, count, weight in zip(*(c.tolist() for c in traits), strict=True)
            } == {p: (len(link["times"]), link["weight"]) for p, link in self.shop.links().items()}

        @invariant()
        def lists_equal_the_formula(self):
            for options, formula in (({"lambda": 0.84}, {"a": 0.84}), (MASS, {"a": 0, "c": 1})):
                for user, found in listed(self.live.state, *self.rules, **options).items():
                    scores, excluded = self.shop.expected(user, *self.rules, **formula)
                    assert_is_top(found, scores, 4, excluded)

    run_state_machine_as_test(
        Machine, settings=settings(max_examples=rounds(12, 40), stateful_step_count=25)
    )
