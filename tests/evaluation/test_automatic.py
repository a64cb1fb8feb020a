import pytest

from heatlink.evaluation import automatic
from heatlink.evaluation.costs import Costs
from heatlink.scoring.algorithms import ALGORITHMS, formula_of

SMALL, LARGE = Costs(50_000, 10, 30, 20), Costs(20_000_000, 150, 9000, 400)
BHC, ORDERED = ({"algorithm": name, **ALGORITHMS[name].defaults} for name in ("bhc", "ordered"))


def searched(timed, costs, value_of):
    """Every formula tried, the best first."""
    tried = []

    def judge(candidates):
        tried.extend(formulas := [formula_of(candidate) for candidate in candidates])
        return [value_of(formula) for formula in formulas]

    automatic.search(timed, judge, costs)
    return sorted(tried, key=value_of, reverse=True)


def peaked(formula):
    wanted = {"item_exponent": 0.35, "source_exponent": 0.75, "user_exponent": 0.4}
    return 10 - sum(abs(getattr(formula, name) - value) for name, value in wanted.items())


def test_without_times_it_finds_every_exponent_and_tries_nothing_that_needs_them():
    best, *others = searched(False, SMALL, peaked)
    assert peaked(best) == pytest.approx(10)
    assert not any(each.trend or each.recency or each.latest_users for each in others)


def test_on_a_large_dataset_it_tries_only_what_is_fast():
    tried = searched(True, LARGE, lambda each: peaked(each) + each.latest_users / 10)
    assert all(map(LARGE.is_fast, tried))
    assert tried[0].latest_users > ORDERED["latest_users"]
    assert {each.user_exponent for each in tried if not each.latest_users} == {1}


def test_of_two_equally_accurate_it_prefers_the_more_varied_and_then_the_cheaper():
    varied_and_dear = automatic.preference(ORDERED, 0.9, LARGE)
    assert automatic.preference(BHC, 0.9, LARGE) > varied_and_dear
    assert automatic.preference(BHC, 0.6, LARGE) < varied_and_dear
