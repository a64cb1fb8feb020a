import numpy as np
import pytest
from scipy.sparse import csr_array

from benchmarks.synthetic import generate
from heatlink.diffusion import cache, chain, reference
from heatlink.diffusion.engine import Engine
from heatlink.diffusion.family import Formula
from heatlink.diffusion.layout import NO_CACHE, Candidates, new_stamp
from heatlink.graph.adjacency import NO_KEYS, Graph, as_keys
from tests.conftest import always_use_rows

SHAPE = (400, 3000)
FORMULAS = [
    Formula(a=0.0),
    Formula(a=0.84),
    Formula(a=2.0),
    Formula(a=0.5, trend=1.5),
    Formula(c=1.0),
    Formula(a=-1.0, b=-3.0, c=-2.0),
    Formula(a=0.4, b=0.5, c=0.3, q=2.5),
    Formula(a=0.4, b=3.0, c=3.0, q=8.0),
    Formula(a=0.4, b=-1.0, c=-1.0, q=8.0),
    Formula(c=1.0, h=-0.75),
    Formula(a=0.7, h=-0.01),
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
        patch.setattr("heatlink.diffusion.engine.FOLD_SECONDS", 0)
        for step in range(10_000):
            engine.maintain(request.param, hurry=True)
            if step > 10 and (engine.cache.fold or not request.param):
                break
    graph = engine.graph.snapshot
    recent = np.random.default_rng(1).binomial(graph.items.degrees, 0.3).astype(np.int32)
    cached = engine.cached(graph)
    assert (len(cached.levels) > len(cached.exact)) == (request.param == 2_000_000)
    assert bool(len(cached.first_slots)) == bool(request.param)
    return chain.View(graph, recent, cached)


def matrix_of(view):
    return csr_array((np.ones(view.graph.links), view.graph.pairs()), shape=SHAPE)


def source_sets(view):
    rare = np.flatnonzero(view.graph.items.degrees == 1)[:10]
    return [view.graph.users.of(user) for user in range(0, 400, 9)] + [as_keys([i]) for i in rare]


@pytest.mark.parametrize("formula", FORMULAS, ids=str)
@pytest.mark.parametrize("count", [1, 10, 300])
def test_lists_equal_the_reference_and_never_depend_on_the_cache(view, formula, count):
    links, listable = matrix_of(view), np.arange(SHAPE[1]) % 7 != 0
    for sources in source_sets(view):
        among = Candidates(listable, new_stamp(), sources, 0)
        found = chain.rank(view, sources, formula, among, count, fill=False)
        expected = reference.diffuse(
            links, np.bincount(sources, minlength=SHAPE[1]), formula, view.recent
        )
        expected[sources] = expected[~listable] = 0
        best = np.sort(expected[expected > 0])[::-1][:count]
        np.testing.assert_allclose(found.scores, best, rtol=1e-6)
        np.testing.assert_allclose(found.scores, expected[found.items], rtol=1e-6)
        cold = chain.rank(
            view._replace(cached=NO_CACHE), sources[::-1].copy(), formula, among, count, False
        )
        assert (cold.items.tolist(), cold.scores.tolist()) == (
            found.items.tolist(),
            found.scores.tolist(),
        )


def test_the_short_reference_is_the_family_at_bhc(view):
    links, sources = matrix_of(view), np.arange(SHAPE[1]) % 50 == 0
    general = reference.diffuse(links, sources, Formula(a=0.84), view.recent)
    np.testing.assert_allclose(reference.bhc(links, sources, 0.84), general)


def test_equal_scores_come_in_order_of_key(view):
    among = Candidates(np.ones(SHAPE[1], bool), new_stamp(), NO_KEYS, 0)
    items, scores = chain.rank(view, view.graph.users.of(3), Formula(a=1.0), among, 900, False)
    tied = scores[1:] == scores[:-1]
    assert tied.any()
    assert (items[1:] > items[:-1])[tied].all()


@pytest.mark.parametrize("formula", [FORMULAS[1], FORMULAS[4], FORMULAS[6]], ids=str)
def test_reasons_are_the_sources_largest_shares(view, formula):
    links = matrix_of(view).toarray()
    user_degree, item_degree = np.maximum(links.sum(axis=1), 1), np.maximum(links.sum(axis=0), 1)
    for sources in source_sets(view)[::4]:
        among = Candidates(np.ones(SHAPE[1], bool), new_stamp(), sources, 0)
        items = chain.rank(view, sources, formula, among, 40, False).items
        heat = links[:, sources] * item_degree[sources] ** -formula.c
        total = np.maximum(heat.sum(axis=1), 1e-300)
        parts = links[:, items].T @ (
            heat * ((total * user_degree**-formula.b) ** formula.q / total)[:, None]
        )
        parts /= parts.sum(axis=1, keepdims=True)
        because, shares = chain.reasons(view, sources, formula, items)
        top = -np.sort(-np.pad(parts, ((0, 0), (0, 3))))[:, :3]
        np.testing.assert_allclose(shares, top, atol=2e-6)
        place = {source: column for column, source in enumerate(sources.tolist())}
        np.testing.assert_allclose(
            [parts[j, place[b]] for j, b in enumerate(because[:, 0])], top[:, 0], atol=2e-6
        )
        cold = chain.reasons(view._replace(cached=NO_CACHE), sources, formula, items)
        assert because.tolist() == cold[0].tolist()


@pytest.mark.parametrize("formula", [FORMULAS[1], FORMULAS[-1]], ids=str)
def test_a_query_over_its_budget_leaves_no_trace(view, formula):
    sources = view.graph.users.of(5)
    among = Candidates(np.ones(SHAPE[1], bool), new_stamp(), sources, 0)
    expected, refusals = chain.rank(view, sources, formula, among, 10, True), 0
    for budget in 2 ** np.arange(20):
        try:
            found = chain.rank(view, sources, formula, among, 10, True, int(budget))
        except chain.OverBudget:
            refusals += 1
            found = chain.rank(view, sources, formula, among, 10, True)
        assert found.scores.tolist() == expected.scores.tolist()
    assert 0 < refusals < 20
