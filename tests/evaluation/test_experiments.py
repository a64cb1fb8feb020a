"""Intervals and verdicts, on simulated users who differ widely in how much they see and buy."""

import numpy as np
import pytest

from heatlink.evaluation.experiments import figures

RUNS = 2000


def simulated(rng, users, rates):
    rows = []
    for variant, rate in enumerate(rates):
        lists = np.ceil(rng.lognormal(1, 1, users))
        sold = rng.binomial(lists.astype(int), rng.beta(0.5, 0.5 / rate - 0.5, users))
        sums = lists, sold, lists**2, sold**2, lists * sold
        rows.append((variant, False, 0, users, *(float(part.sum()) for part in sums)))
    return figures(["control", "b", "c"][: len(rates)], rows)["variants"]


@pytest.mark.parametrize(("users", "variants"), [(30, 2), (300, 2), (3000, 2), (1000, 3)])
def test_equal_variants_are_called_different_in_about_one_run_of_twenty(users, variants):
    rng = np.random.default_rng(0)
    runs = [simulated(rng, users, [0.08] * variants) for _ in range(RUNS)]
    called = np.mean([any(variant["significant"] for variant in run) for run in runs])
    covered = np.mean([run[0]["interval"][0] <= 0.08 <= run[0]["interval"][1] for run in runs])
    assert 0.03 < called < 0.07
    assert 0.92 < covered < 0.98


def test_a_true_lift_of_a_fifth_is_found():
    rng = np.random.default_rng(0)
    runs = [simulated(rng, 8000, [0.08, 0.096])[1] for _ in range(300)]
    assert np.mean([run["significant"] for run in runs]) > 0.95
    assert np.mean([low < 0.2 < high for low, high in (r["lift_interval"] for r in runs)]) > 0.92
