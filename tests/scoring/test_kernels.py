import itertools
from dataclasses import replace

import numba
import numpy as np
import pytest
from scipy.sparse import csr_array

from harness.synthetic import generate
from heatlink.graph.adjacency import Graph, as_keys
from heatlink.scoring import reference, selection
from heatlink.scoring.formula import Formula
from heatlink.scoring.rowcache import NO_CACHE, Engine, cache
from heatlink.scoring.top import OverBudget, View, query_at
from tests.conftest import always_use_rows
from tests.support.kernels import best, query_of, reasons

SHAPE = (400, 3000)
FORMULAS = [
    Formula(item_exponent=0.0),
    Formula(item_exponent=0.84),
    Formula(item_exponent=2.0),
    Formula(item_exponent=0.5, trend=1.5),
    Formula(source_exponent=1.0),
    Formula(item_exponent=-1.0, user_exponent=-3.0, source_exponent=-2.0),
    Formula(item_exponent=0.4, user_exponent=0.5, source_exponent=0.3, sharpness=2.5),
    Formula(item_exponent=0.4, user_exponent=3.0, source_exponent=3.0, sharpness=8.0),
    Formula(item_exponent=0.4, user_exponent=-1.0, source_exponent=-1.0, sharpness=8.0),
    Formula(source_exponent=1.0, second_order=-0.75),
    Formula(item_exponent=0.5, source_exponent=3.0),
    Formula(item_exponent=0.5, source_exponent=-1.0, trend=1.0),
    Formula(item_exponent=0.7, second_order=-0.01),
]


@pytest.fixture(scope="module", params=[0, 2_000_000, 1 << 30], ids=["walked", "loose", "exact"])
def view(request):
    """A graph whose cache has unfolded changes and a fold in progress."""
    users, items = generate(*SHAPE, 9000, item_skew=2.0)
    users, items = np.append(users, [399, 399]), np.append(items, [2998, 2999])
    users, items = as_keys(np.unique([users, items], axis=1))
    late = np.random.default_rng(0).random(len(users)) < 0.004
    engine = Engine(Graph(SHAPE, users[~late], items[~late]))
    with pytest.MonkeyPatch.context() as patch:
        always_use_rows(patch)
        engine.settle(request.param)
    engine.add(SHAPE, users[late], items[late])
    engine.remove(users[::400].copy(), items[::400].copy())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cache, "CELLS_PER_STEP", 300)
        patch.setattr("heatlink.scoring.rowcache.engine.FOLD_SECONDS", 0)
        for step in range(10_000):
            engine.maintain(request.param, hurry=True)
            if step > 10 and (engine.cache.fold or not request.param):
                break
    graph = engine.graph.snapshot
    recent = np.random.default_rng(1).binomial(graph.items.degrees, 0.3).astype(np.int32)
    cached = engine.cached(graph)
    assert (len(cached.levels) > len(cached.exact)) == (request.param == 2_000_000)
    assert bool(len(cached.first_unfolded)) == bool(request.param)
    return View(graph, recent, cached)


def matrix_of(view):
    return csr_array((np.ones(view.graph.links), view.graph.pairs()), shape=SHAPE)


def source_sets(view):
    rare = np.flatnonzero(view.graph.items.degrees == 1)[:10]
    return [view.graph.users.of(user) for user in range(0, 400, 9)] + [as_keys([i]) for i in rare]


@pytest.mark.parametrize("formula", FORMULAS, ids=str)
@pytest.mark.parametrize(
    ("count", "is_weighted"), [(1, False), (10, False), (10, True), (300, False)]
)
def test_lists_equal_the_reference_and_never_depend_on_the_cache(view, formula, count, is_weighted):
    links, mask, rng = matrix_of(view), np.arange(SHAPE[1]) % 7 != 0, np.random.default_rng(0)
    for sources in source_sets(view):
        weights = np.exp(rng.uniform(-8, 3, len(sources) * is_weighted))
        items, scores = best(view, sources, formula, count=count, mask=mask, weights=weights)
        start = np.bincount(sources, weights if is_weighted else None, SHAPE[1])
        expected = reference.diffuse(links, start, formula, view.recent)
        expected[sources] = expected[~mask] = 0
        np.testing.assert_allclose(scores, np.sort(expected[expected > 0])[::-1][:count], rtol=1e-6)
        np.testing.assert_allclose(scores, expected[items], rtol=1e-6)
        backwards = {"count": count, "mask": mask, "weights": weights[::-1].copy()}
        cold = replace(view, cached=NO_CACHE)
        assert best(cold, sources[::-1].copy(), formula, **backwards) == (items, scores)


@pytest.mark.parametrize("formula", [FORMULAS[1], FORMULAS[4]], ids=str)
def test_a_formula_in_a_sweep_gives_the_list_that_it_gives_alone(view, formula):
    engine = Engine(Graph(SHAPE, *view.graph.pairs()))
    engine.settle(1 << 30, for_all_heat=True)
    exact = View(engine.graph.snapshot, view.recent, engine.cached(engine.graph.snapshot))
    for sources, swept in itertools.product(source_sets(view), (view, exact)):
        assert best(swept, sources, formula, formula._replace(trend=1.0)) == best(
            view, sources, formula
        )


def test_heat_that_is_too_uncertain_to_round_is_summed_again(view):
    sources, formula = view.graph.users.of(9), Formula(source_exponent=1.0)
    [item], [score] = best(view, sources, formula, count=1)
    queries, task = query_of(view, sources, [formula], 1)
    query = numba.njit(query_at.py_func)(view.inputs()[0], queries, 0, task)
    assert selection.settled(query, np.uint32(item), 1.01 * score, 1e9 * score, 0) == score


def test_the_short_reference_is_the_family_at_bhc(view):
    links, sources = matrix_of(view), np.arange(SHAPE[1]) % 50 == 0
    general = reference.diffuse(links, sources, Formula(item_exponent=0.84), view.recent)
    np.testing.assert_allclose(reference.bhc(links, sources, 0.84), general)


def test_equal_scores_come_in_order_of_key(view):
    items, scores = map(np.array, best(view, view.graph.users.of(3), Formula(1.0), count=900))
    tied = scores[1:] == scores[:-1]
    assert tied.any()
    assert (items[1:] > items[:-1])[tied].all()


@pytest.mark.parametrize("formula", [FORMULAS[1], FORMULAS[4], FORMULAS[6]], ids=str)
def test_reasons_are_the_sources_largest_shares(view, formula):
    links = matrix_of(view).toarray()
    user_degree, item_degree = np.maximum(links.sum(axis=1), 1), np.maximum(links.sum(axis=0), 1)
    for sources in source_sets(view)[::4]:
        items, _ = best(view, sources, formula, count=40)
        heat = links[:, sources] * item_degree[sources] ** -formula.source_exponent
        total = np.maximum(heat.sum(axis=1), 1e-300)
        parts = links[:, items].T @ (
            heat
            * ((total * user_degree**-formula.user_exponent) ** formula.sharpness / total)[:, None]
        )
        parts /= parts.sum(axis=1, keepdims=True)
        because, shares = reasons(view, sources, formula, items)
        top = -np.sort(-np.pad(parts, ((0, 0), (0, 3))))[:, :3]
        np.testing.assert_allclose(shares, top, atol=2e-6)
        place = {source: column for column, source in enumerate(sources.tolist())}
        np.testing.assert_allclose(
            [parts[j, place[b]] for j, b in enumerate(because[:, 0])], top[:, 0], atol=2e-6
        )
        cold = reasons(replace(view, cached=NO_CACHE), sources, formula, items)
        assert because.tolist() == cold[0].tolist()


@pytest.mark.parametrize("formula", [FORMULAS[1], FORMULAS[4], FORMULAS[-1]], ids=str)
def test_a_query_over_its_budget_leaves_no_trace(view, formula):
    sources = view.graph.users.of(5)
    expected, refusals = best(view, sources, formula), 0
    for budget in 2 ** np.arange(20):
        try:
            found = best(view, sources, formula, budget=int(budget))
        except OverBudget:
            refusals += 1
            found = best(view, sources, formula)
        assert found == expected
    assert 0 < refusals < 20
