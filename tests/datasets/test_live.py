"""Whatever happens to a dataset, its lists equal the dense formula."""

import dataclasses
import itertools
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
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
from heatlink.datasets import edits
from heatlink.datasets.live import LiveDataset
from heatlink.datasets.service import run_query
from heatlink.datasets.state import NEW_SETTINGS
from heatlink.graph import leaders, rows
from heatlink.graph.rows import Rows
from heatlink.lists import sources
from heatlink.lists.answers import answers
from heatlink.lists.plan import Plan
from heatlink.schemas.recommendations import Options
from heatlink.scoring import reference
from heatlink.scoring.algorithms import formula_of
from heatlink.scoring.query import UNLIMITED
from heatlink.scoring.rowcache import cache, engine
from heatlink.store import datasets, log
from tests.conftest import always_use_rows
from tests.support.formula import assert_is_top, dense_scores
from tests.support.rounds import rounds

USERS, ITEMS = [f"u{n}" for n in range(7)], [f"i{n}" for n in range(9)]
users, items = st.sampled_from(USERS), st.sampled_from(ITEMS)
pairs = st.lists(st.tuples(users, items), max_size=25)
WEIGHTINGS = [
    {},
    {"source_exponent": 1},
    {"source_exponent": 0.3, "weights": {item: 3.0**-n for n, item in enumerate(ITEMS)}},
]
BY_TIME = [
    {"algorithm": "ordered", "latest_items": 3, "latest_users": 3, "window": 2},
    {"algorithm": "overlap", "latest_users": 4},
    {"algorithm": "bhc", "recency": 1},
]
names = (f"live-{number}" for number in itertools.count())


def new_row(db):
    datasets.create(db, name := next(names), NEW_SETTINGS)
    with db.snapshot() as conn:
        return next(row for row in datasets.living(conn) if row.name == name)


def lists(state, lambda_, who=USERS, source_exponent=0, weights=None):
    """`weights` gives each item's weight as a source, by id."""
    scoring = {"algorithm": "diffusion", "lambda": lambda_, "source_exponent": source_exponent}
    plan = Plan.of(state, Options.model_validate(scoring | {"limit": 5, "explain": True}))
    found = {}
    for user in who:
        queries = sources.of_users(plan, [user])
        if weights:
            own = queries.sources.of(0)
            given = np.array([weights[state.items.names.ids[key]] for key in own.tolist()], float)
            queries = queries._replace(sources=Rows.single(own), weights=given)
        [found[user]] = answers(plan, queries)
    return found


def check(found, links, lambda_, source_exponent=0, weights=None):
    for user, listed in found.items():
        own = {item: weights[item] if weights else 1 for holder, item in links if holder == user}
        assert_is_top(listed, dense_scores(links, own, lambda_, c=source_exponent), 5, own)


def by_time(state, scoring):
    plan = Plan.of(state, Options.model_validate(scoring | {"limit": 5, "explain": True}))
    return dict(zip(USERS, answers(plan, sources.of_users(plan, USERS)), strict=True))


def check_by_time(state, seconds, scoring):
    """`seconds` has each link's latest time. Users go by key, which settles their ties."""
    formula, everybody = formula_of(Options.model_validate(scoring).resolved), {}
    for (user, item), second in seconds.items():
        everybody.setdefault(state.users.keys[user], {})[item] = second
    degrees = Counter(item for _, item in seconds)
    for user, listed in by_time(state, scoring).items():
        own = everybody.get(state.users.keys.get(user), {})
        weights = reference.by_recency(own, formula)
        if walk := {"ordered": reference.ordered, "overlap": reference.overlap}.get(
            scoring["algorithm"]
        ):
            heat = walk(everybody, weights, own, formula)
            scores = {item: heat[item] * degrees[item] ** -formula.item_exponent for item in heat}
        else:
            scores = dense_scores(seconds, weights)
        assert_is_top(listed, scores, 5, own)


def test_any_mix_of_writes_upkeep_and_restarts_equals_the_dense_formula(db, monkeypatch):
    monkeypatch.setattr(rows, "MIN_ARENA", 8)
    monkeypatch.setattr(rows, "BULK", 10)
    always_use_rows(monkeypatch)
    monkeypatch.setattr(cache, "CELLS_PER_STEP", 10)
    monkeypatch.setattr(engine, "FOLD_SECONDS", 0)
    monkeypatch.setattr(edits, "LINKS_PER_STEP", 2)

    class Machine(RuleBasedStateMachine):
        @initialize(chosen=pairs, budget=st.sampled_from([0, 2500, 25_000, 1 << 20]))
        def start(self, chosen, budget):
            self.row, self.links, self.budget, self.held = new_row(db), {}, budget, None
            self.live, self.replica = LiveDataset(db, self.row), LiveDataset(db, self.row)
            self.live.current()
            self.add(chosen + [(user, item) for user in USERS[:4] for item in ITEMS[:3]], 0)
            self.live.state.engine.settle(budget)

        def edit(self, work, *arguments):
            with log.editing(db, self.row.key) as edit:
                result = work(edit, *arguments)
            self.live.follow(edit)
            return result

        def forget(self, doomed):
            gone = {link for link in self.links if doomed(*link)}
            self.links = {link: at for link, at in self.links.items() if link not in gone}
            return len(gone)

        @rule(chosen=pairs, day=st.integers(0, 20))
        def add(self, chosen, day):
            request = [edits.Event(*pair, day * 86_400 * times.SECOND) for pair in chosen]
            assert self.edit(edits.add_links, [request]) == [len(chosen - self.links.keys())]
            self.see(dict.fromkeys(chosen, day * 86_400))

        def see(self, links):
            self.links = self.links | {k: max(at, self.links.get(k, 0)) for k, at in links.items()}

        @rule(chosen=pairs)
        def delete(self, chosen):
            assert self.edit(edits.delete_links, chosen) == self.forget(
                lambda *link: link in chosen
            )

        @rule(user=users)
        def delete_user(self, user):
            assert self.edit(edits.delete_user, user) == self.forget(lambda u, i: u == user)

        @rule(item=items)
        def delete_item(self, item):
            total, finished = 0, False
            while not finished:
                removed, finished = self.edit(edits.delete_item, self.live, item)
                total += removed
            assert total == self.forget(lambda u, i: i == item)

        @rule(visitor=users, into=users)
        def merge(self, visitor, into):
            self.edit(edits.merge_users, visitor, into)
            moved = {(into, item): at for (user, item), at in self.links.items() if user == visitor}
            self.forget(lambda user, item: user == visitor)
            self.see(moved)

        @rule(steps=st.integers(1, 12))
        def keep_up(self, steps):
            for _ in range(steps):
                self.live.state.engine.maintain(self.budget, hurry=True)

        @rule()
        def compact(self):
            self.live.state.engine.graph.compact()

        @rule()
        def restart(self):
            self.live = LiveDataset(db, self.row)
            self.live.current().engine.settle(self.budget)

        @rule()
        def trim_the_log(self):
            log.trim(db, times.now())

        @rule()
        def begin_a_slow_read(self):
            self.held = self.live.state, lists(self.live.state, 0.84)

        @rule(lambda_=st.sampled_from([0, 0.5, 1, 2]), weighting=st.sampled_from(WEIGHTINGS))
        def a_replica_gives_the_very_same_lists(self, lambda_, weighting):
            theirs = lists(self.replica.current(), lambda_, **weighting)
            assert theirs == lists(self.live.state, lambda_, **weighting)
            for scoring in BY_TIME:
                assert by_time(self.replica.state, scoring) == by_time(self.live.state, scoring)

        @invariant()
        def lists_equal_the_formula(self):
            state = self.live.state
            for lambda_, weighting in zip((0.84, 0, 1), WEIGHTINGS, strict=True):
                check(lists(state, lambda_, **weighting), self.links, lambda_, **weighting)
            for scoring in BY_TIME:
                check_by_time(state, self.links, scoring)
            assert state.graph.links == len(self.links)
            assert state.users.ids.size == len({user for user, _ in self.links})
            if self.held:
                assert lists(self.held[0], 0.84) == self.held[1]

    run_state_machine_as_test(
        Machine, settings=settings(max_examples=rounds(12, 40), stateful_step_count=30)
    )


def test_reads_beside_writes_folds_and_compactions_each_see_one_version(db, monkeypatch):
    always_use_rows(monkeypatch)
    monkeypatch.setattr(cache, "CELLS_PER_STEP", 10)
    monkeypatch.setattr(engine, "FOLD_SECONDS", 0)
    monkeypatch.setattr(engine, "QUIET_SECONDS", 0)
    live, rng = LiveDataset(db, new_row(db)), np.random.default_rng(0)
    history, done = {live.current().version: set()}, threading.Event()

    def read():
        seen = []
        while not done.wait(0.002):
            seen.append(
                run_query(
                    live, lambda state, _: (state.version, lists(state, 0.5, USERS[:2])), UNLIMITED
                )
            )
        return seen

    def keep_up():
        for step in itertools.takewhile(lambda _: not done.wait(0.0002), itertools.count()):
            live.maintain(1 << 20)
            if step % 50 == 0:
                live.state.engine.graph.compact()

    with ThreadPoolExecutor() as pool:
        readers, upkeep, links = [pool.submit(read) for _ in range(2)], pool.submit(keep_up), set()
        try:
            for _ in range(200):
                link = (str(rng.choice(USERS)), str(rng.choice(ITEMS)))
                with log.editing(db, live.key) as edit:
                    if link in links:
                        edits.delete_links(edit, [link])
                    else:
                        edits.add_links(edit, [[edits.Event(*link, 0)]])
                history[edit.version] = links = links ^ {link}
                live.follow()
        finally:
            done.set()
    upkeep.result()
    seen = [answer for reader in readers for answer in reader.result()]
    assert len({version for version, _ in seen}) > 1
    for version, found in seen:
        check(found, history[version], 0.5)


def test_popular_items_are_the_same_with_and_without_the_leaders(db, monkeypatch):
    monkeypatch.setattr(leaders, "KEPT", 8)
    monkeypatch.setattr("heatlink.datasets.live.LEADERS_SECONDS", 0)
    live, rng, led = LiveDataset(db, new_row(db)), np.random.default_rng(0), 0
    live.current()
    for step in range(150):
        some = [(f"u{rng.integers(30)}", f"i{int(60 * rng.random() ** 2)}") for _ in range(6)]
        with log.editing(db, live.key) as edit:
            if step % 4 == 3:
                edits.delete_user(edit, some[0][0])
            else:
                days = (step // 5 + rng.integers(9, size=len(some))).tolist()
                events = [edits.Event(*p, d * times.DAY) for p, d in zip(some, days, strict=True)]
                edits.add_links(edit, [events])
        live.follow(edit)
        if step % 10 == 0:
            live.maintain(0)
        states = live.state, dataclasses.replace(live.state, leaders=leaders.Leaders())
        plans = [Plan.of(state, Options(limit=4, exclude=["i0"])) for state in states]
        fast, plain = (next(answers(plan, sources.of_users(plan, [None]))) for plan in plans)
        assert fast == plain
        led += len(live.state.leaders.items) >= 4
    assert led > 50
