"""The walks that go by time, against their plain versions."""

import weakref

import numpy as np
import pytest

from harness.synthetic import generate
from heatlink.graph.adjacency import Graph
from heatlink.graph.rows import Rows
from heatlink.schemas.scoring import Scoring
from heatlink.scoring import explain, reference, windows
from heatlink.scoring.algorithms import formula_of
from heatlink.scoring.formula import ORDERED
from heatlink.scoring.rowcache import Engine
from heatlink.scoring.top import NO_ITEM, OverBudget, Queries, View, top
from heatlink.scoring.windows import WindowStore
from tests.conftest import always_use_rows
from tests.support.kernels import best, query_of

SHAPE = (90, 300)
SCORINGS = [
    {"algorithm": "ordered"},
    {"algorithm": "ordered", "latest_items": 2, "latest_users": 15, "window": 1, "backward": 0},
    {"algorithm": "ordered", "latest_users": 30, "window": 3, "agreement": 5, "recency": 0.3},
    {"algorithm": "ordered", "distance_exponent": 2, "user_exponent": -1, "lambda": 1},
    {"algorithm": "overlap"},
    {"algorithm": "overlap", "latest_items": 1, "latest_users": 12, "evidence": 0, "recency": 1},
]


def formula_for(scoring):
    return formula_of(Scoring.model_validate(scoring).resolved)


@pytest.fixture(scope="module", params=[1, 4, 25, 10**6], ids="{} moments".format)
def timed(request):
    """A view, and everybody's histories."""
    users, items = generate(*SHAPE, 1500, item_skew=1.2)
    seconds = np.random.default_rng(0).integers(request.param, size=len(users), dtype=np.uint32)
    everybody = {}
    for user, item, second in zip(users.tolist(), items.tolist(), seconds.tolist(), strict=True):
        everybody.setdefault(user, {})[item] = second
    graph = Graph(SHAPE, users, items, seconds).snapshot
    return View(graph, np.zeros(SHAPE[1], np.int32)), everybody


def of_user(view, user, formula):
    """A query that leaves nothing out, and its task."""
    own = view.graph.users._replace(spans=view.graph.users.spans[user : user + 1])
    _, task = query_of(view, own.of(0), [formula], SHAPE[1])
    return Queries(own, Rows.single(own.cells[:0])), task


def scores_of(view, user, formula):
    lists = top(view, *of_user(view, user, formula))
    found = zip(lists.items.ravel().tolist(), lists.scores.ravel().tolist(), strict=True)
    return {item: score for item, score in found if score}


def plain_heat(everybody, weights, own, formula):
    walk = reference.ordered if formula.kind == ORDERED else reference.overlap
    return {item: heat for item, heat in walk(everybody, weights, own, formula).items() if heat}


@pytest.mark.parametrize("scoring", SCORINGS, ids=str)
def test_every_score_equals_the_reference(timed, scoring):
    (view, everybody), formula = timed, formula_for(scoring)
    scale = np.maximum(view.graph.items.degrees, 1) ** -formula.item_exponent
    for user in list(everybody)[::15]:
        own = everybody[user]
        heat = plain_heat(everybody, reference.by_recency(own, formula), own, formula)
        expected = {item: value * scale[item] for item, value in heat.items()}
        assert scores_of(view, user, formula) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("scoring", SCORINGS[::4], ids=str)
def test_a_basket_is_one_moment(timed, scoring):
    (view, everybody), formula = timed, formula_for(scoring | {"lambda": 0, "latest_users": 90})
    basket = view.graph.users.of(int(view.graph.users.degrees.argmax()))[:14]
    own = dict.fromkeys(basket.tolist(), 0)
    heat = plain_heat(everybody, dict.fromkeys(own, 1), own, formula)
    items, scores = best(view, basket, formula, count=SHAPE[1])
    assert dict(zip(items, scores, strict=True)) == pytest.approx(
        {item: value for item, value in heat.items() if item not in own}
    )


def test_with_no_bounds_and_no_decay_the_ordered_walk_is_bhc(timed):
    view, bhc = timed[0], formula_for({"lambda": 0.5})
    unbounded = bhc._replace(kind=ORDERED, latest_items=1000, latest_users=10**6, window=1000)
    for user in range(0, SHAPE[0], 9):
        assert scores_of(view, user, unbounded) == pytest.approx(scores_of(view, user, bhc))


@pytest.mark.parametrize("algorithm", ["bhc", "mass", "whc", "ho_cf"])
def test_recency_weighs_the_sources_of_every_algorithm(timed, algorithm):
    (view, everybody), formula = timed, formula_for({"algorithm": algorithm, "recency": 0.7})
    for user in list(everybody)[::15]:
        weights = reference.by_recency(everybody[user], formula)
        sources, given = np.array([*weights], np.uint32), np.array([*weights.values()])
        items, scores = best(view, sources, formula._replace(recency=0.0), weights=given)
        found = scores_of(view, user, formula)
        assert [found[item] for item in items] == pytest.approx(scores)


@pytest.mark.parametrize("scoring", SCORINGS[::4], ids=str)
def test_reasons_are_the_sources_shares(timed, scoring):
    (view, everybody), formula = timed, formula_for(scoring)._replace(agreement=0.0)
    user = next(user for user, own in everybody.items() if 4 < len(own) < 10)
    own, before = everybody[user], scores_of(view, user, formula)
    weights, listed = reference.by_recency(own, formula), np.array([*before][:10], np.uint32)
    parts = {
        source: plain_heat(everybody, dict.fromkeys(own, 0) | {source: weight}, own, formula)
        for source, weight in weights.items()
    }
    because, shares = explain.reasons(view, *of_user(view, user, formula), 0, listed)
    for item, sources, found in zip(listed.tolist(), because.tolist(), shares, strict=True):
        heats = {source: heat.get(item, 0) for source, heat in parts.items()}
        expected = np.array(sorted(heats.values())[:-4:-1]) / sum(heats.values())
        assert found == pytest.approx(expected, abs=2e-6)
        assert heats[sources[0]] == pytest.approx(max(heats.values()), rel=1e-4)
    assert scores_of(view, user, formula) == before


@pytest.mark.parametrize("scoring", SCORINGS[::4], ids=str)
def test_a_walk_over_its_budget_is_refused(timed, scoring):
    view, everybody = timed
    with pytest.raises(OverBudget):
        top(view, *of_user(view, next(iter(everybody)), formula_for(scoring)), 100 * SHAPE[1] + 5)


@pytest.mark.parametrize("budget", [40_000, 1 << 30], ids=["cramped", "ample"])
@pytest.mark.parametrize("scoring", SCORINGS[:3], ids=str)
def test_kept_windows_change_no_score_while_links_come_and_go(scoring, budget):
    rng, formula = np.random.default_rng(1), formula_for(scoring)
    users, items = generate(*SHAPE, 3000, item_skew=1.2)
    is_linked, store = rng.random(len(users)) < 0.7, WindowStore()

    def moments(chosen):
        return rng.integers(30, size=len(users), dtype=np.uint32)[chosen]

    graph = Graph(SHAPE, users[is_linked], items[is_linked], moments(is_linked))
    store.allow(budget)
    snapshots = []
    for step in range(24):
        chosen = (rng.random(len(users)) < 0.02) & (is_linked == bool(step % 4))
        if step % 4 == 0:
            graph.add(SHAPE, users[chosen], items[chosen], moments(chosen))
        elif step % 4 == 1:
            graph.remove(users[chosen], items[chosen])
        elif step % 4 == 2:
            graph.retime(users[chosen], items[chosen], moments(chosen))
        else:
            graph.compact()
        is_linked ^= chosen & (step % 4 < 2)
        snapshots.append(graph.snapshot)
        for snapshot in (snapshots[-1], snapshots[step // 2]):
            anew = View(snapshot, np.zeros(SHAPE[1], np.int32))
            kept = View(snapshot, anew.recent, windows=store)
            for user in range(0, SHAPE[0], 12):
                assert scores_of(kept, user, formula) == scores_of(anew, user, formula)
    assert 0 < store.nbytes <= budget
    assert store.allow(0) and store.nbytes == 0


def test_a_kept_window_is_not_taken_for_one_at_the_same_place_in_a_later_arena():
    users, items = (side.ravel().astype(np.uint32) for side in np.indices((20, 9)))
    graph, store = Graph(SHAPE, users, items, items * 10), WindowStore()
    formula, recent = formula_for(SCORINGS[0]), np.zeros(SHAPE[1], np.int32)
    store.allow(1 << 20)
    before = scores_of(View(first := graph.snapshot, recent, windows=store), 0, formula)
    graph.retime(users[9:10], items[9:10], np.array([35], np.uint32))
    graph.compact()
    assert (graph.snapshot.users.spans == first.users.spans).all()
    after = scores_of(View(graph.snapshot, recent, windows=store), 0, formula)
    assert before != after == scores_of(View(graph.snapshot, recent), 0, formula)


def test_among_several_queries_only_those_over_the_budget_go_without(timed):
    view, formula = timed[0], formula_for({"algorithm": "ordered"})
    queries = Queries(view.graph.users, view.graph.users)
    task = query_of(view, view.graph.users.of(0), [formula], 5)[1]
    whole, some = top(view, queries, task), top(view, queries, task, 12_000)
    assert 0 < len(some.over_budget) < SHAPE[0]
    whole.items[some.over_budget] = NO_ITEM
    assert (some.items == whole.items).all()


@pytest.mark.parametrize("default_uses_rows", [True, False])
def test_an_ordered_list_never_takes_the_memory_of_cached_rows(monkeypatch, default_uses_rows):
    always_use_rows(monkeypatch)
    engine, budget = Engine(Graph(SHAPE, *generate(*SHAPE, 3000))), 100_000
    engine.default_uses_rows = default_uses_rows
    engine.settle(budget)
    rows, view = engine.cache, View(engine.graph.snapshot, np.zeros(SHAPE[1], np.int32))
    view.windows = engine.windows
    for user in range(SHAPE[0]):
        scores_of(view, user, formula_for(SCORINGS[2]))
    engine.settle(budget)
    assert engine.cache is rows and 0 < rows.nbytes <= engine.cached_bytes <= budget
    assert (engine.windows.nbytes == 0) == default_uses_rows


def test_a_table_that_makes_way_for_another_window_leaves_memory(timed, monkeypatch):
    monkeypatch.setattr(windows, "PATIENCE_SECONDS", 0)
    view, tables = View(timed[0].graph, timed[0].recent), []
    view.windows.allow(1 << 20)
    for window in (3, 4, 3, 4):
        scores_of(view, 0, formula := formula_for({"algorithm": "ordered", "window": window}))
        with view.windows.lending(view.graph, formula) as table:
            tables.append(weakref.ref(table.words))
    assert [table() is not None for table in tables] == [False, False, False, True]
