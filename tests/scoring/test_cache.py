"""However the graph drifts from the plan, the cached rows give the lists that a walk gives."""

from dataclasses import replace

import numpy as np
import pytest

from harness.synthetic import generate
from heatlink.graph.adjacency import Graph, as_keys
from heatlink.scoring.formula import Formula
from heatlink.scoring.rowcache import NO_CACHE, Engine
from heatlink.scoring.rowcache.layout import CHUNK, SPAN
from heatlink.scoring.top import OverBudget, View
from tests.conftest import always_use_rows
from tests.support.kernels import best, reasons

SHAPE = (600, 5 * CHUNK)


def view_of(engine):
    graph = engine.graph.snapshot
    return View(graph, np.zeros(SHAPE[1], np.int32), engine.cached(graph))


def assert_lists_equal_the_walk(engine, users):
    view = view_of(engine)
    for user in users:
        own = view.graph.users.of(user)
        for formula in (
            Formula(0.0),
            Formula(0.6),
            Formula(1.0),
            Formula(0.3, source_exponent=0.7),
        ):
            assert best(view, own, formula) == best(replace(view, cached=NO_CACHE), own, formula)


def assert_bounds_hold(engine):
    view = view_of(engine)
    graph, cached = view.graph, view.cached
    links = np.zeros((SHAPE[0], len(cached.items)))
    users, items = graph.pairs()
    links[users, cached.slots[items]] = 1
    rows = len(cached.levels)
    true = links[:, :rows].T @ (links / np.maximum(links.sum(axis=1, keepdims=True), 1))
    np.testing.assert_allclose(cached.exact, true[: len(cached.exact)], atol=1e-6)
    bounds = cached.cells[:rows] * cached.levels[:, None].astype(float) * cached.scales
    np.fill_diagonal(bounds, cached.diagonals)
    assert (bounds >= true * (1 - 1e-6)).all()
    assert (cached.cells.reshape(rows + 1, -1, SPAN).max(axis=2) <= cached.peaks).all()
    return bounds.sum() / true.sum()


@pytest.fixture(params=[1_000_000, 1 << 30], ids=["loose", "exact"])
def budget(request):
    return request.param


@pytest.fixture
def engine(budget, monkeypatch):
    always_use_rows(monkeypatch)
    engine = Engine(Graph(SHAPE, *generate(*SHAPE, 20_000)))
    engine.settle(budget)
    return engine


def toggle(engine, user, item):
    link = as_keys([user]), as_keys([item])
    if item in engine.graph.snapshot.users.of(user):
        engine.remove(*link)
    else:
        engine.add(SHAPE, *link)


def test_bounds_stay_true_and_tight_through_many_changes(engine, budget):
    cache, rng, fresh = engine.cache, np.random.default_rng(0), assert_bounds_hold(engine)
    users, items = engine.graph.snapshot.pairs()
    for step in range(1500):
        toggle(engine, user := rng.choice(users), rng.choice(items))
        engine.maintain(budget)
        if step % 100 == 0:
            assert_lists_equal_the_walk(engine, [user, *rng.choice(SHAPE[0], 10)])
    engine.settle(budget)
    assert engine.cache is cache
    assert assert_bounds_hold(engine) < 1.5 * fresh


def test_an_item_from_the_tail_can_become_everybodys(engine, budget):
    cache, scales = engine.cache, view_of(engine).cached.scales.copy()
    item = int(engine.graph.snapshot.items.degrees.argmin())
    for user in range(0, SHAPE[0], 2):
        toggle(engine, user, item)
        engine.maintain(budget)
        if user % 50 == 0:
            assert_lists_equal_the_walk(engine, range(user, user + 8))
    engine.settle(budget)
    assert engine.cache is cache
    assert (view_of(engine).cached.scales > scales).sum() == 1
    assert_bounds_hold(engine)
    assert_lists_equal_the_walk(engine, range(1, 80, 2))


def test_a_plan_that_an_import_overtakes_is_made_again(monkeypatch):
    always_use_rows(monkeypatch)
    users, items = generate(*SHAPE, 20_000)
    engine = Engine(Graph(SHAPE, users[:10], items[:10]))
    engine.maintain(1 << 30)
    engine.add(SHAPE, users[10:], items[10:])
    engine.settle(1 << 30)
    assert len(view_of(engine).cached.levels) == len(np.unique(items))


def test_an_explanation_keeps_to_the_budget(engine):
    view = view_of(engine)
    query = view, view.graph.users.of(0), Formula(), as_keys(range(1000))
    assert reasons(*query, budget=10**8)[1].any()
    with pytest.raises(OverBudget):
        reasons(*query, budget=10_000)
