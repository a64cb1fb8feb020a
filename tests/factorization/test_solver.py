import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import matrices
from heatlink.factorization import report, seeding
from heatlink.factorization.bits import BitMatrix, Factors, unpack
from heatlink.factorization.exact_rows import ExactRows
from heatlink.factorization.solver import Options, Solver
from tests.support.rounds import rounds


def solve(ones, unknown=None, threads=2, **options):
    solver = Solver(BitMatrix.of_cells(ones, unknown), Options(**options))
    stopped_by = solver.run(threads=threads)
    return solver.summary() | {"stopped_by": stopped_by}, *dense(solver.factors, ones.shape), solver


def dense(factors, shape):
    return unpack(factors.rows, shape[0]).T, unpack(factors.columns, shape[1])


def noise(shape, density=0.4, seed=0):
    return np.random.default_rng(seed).random(shape) < density


FEW = {"population": 3}
MODES = [
    {"rank": 3},
    {"rank": 20, "init": "random"},
    {"rank": 3, "false_positive_weight": 2.5},
    {"rank": 3, "allow_false_positives": False},
    {"rank": 3, "method": "gbmf_paper"},
    {"lossless": True},
    {},
    {"rank": 3, "max_factors_per_row": 1, "max_columns_per_factor": 4},
    {"rank": 1, "fixed_factors": [[0]]},
    {"fixed_factors": [[0]], "max_factors_per_row": 2, "allow_false_positives": False},
    {"lossless": True, "fixed_factors": [[0]]},
    {"lossless": True, "max_factors_per_row": 2, "fixed_factors": [[0]]},
    {"lossless": True, "max_columns_per_factor": 30, "max_factors_per_row": 5},
]


@settings(max_examples=rounds(80, 250))
@given(
    shape=st.tuples(*[st.sampled_from([1, 2, 7, 64, 65, 130])] * 2),
    density=st.sampled_from([0, 0.02, 0.5, 1]),
    hidden=st.sampled_from([0, 0.2, 1]),
    mode=st.sampled_from(MODES),
)
def test_the_reported_error_equals_a_recount_from_the_factors(shape, density, hidden, mode):
    unknown = noise(shape, hidden, 1)
    ones = noise(shape, density) & ~unknown
    summary, w, h, solver = solve(ones, unknown, generations=1, **FEW | mode)
    wrong = (w @ h != ones) & ~unknown
    assert (summary["false_positives"], summary["false_negatives"]) == (
        (wrong & ~ones).sum(),
        (wrong & ones).sum(),
    )
    is_free = not mode.keys() & {"max_factors_per_row", "fixed_factors"}
    assert summary["rank"] == len(h) <= mode.get("rank", min(shape) if is_free else len(h))
    assert (w.sum(axis=1) <= mode.get("max_factors_per_row", len(h))).all()
    assert (h.sum(axis=1) <= mode.get("max_columns_per_factor", shape[1])).all()
    for place, columns in enumerate(mode.get("fixed_factors", ())):
        assert np.flatnonzero(h[place]).tolist() == columns
    listed = report.wrong_cells(solver.task.matrix, solver.factors)
    assert listed.tolist() == [
        [row, column, ones[row, column]] for row, column in np.argwhere(wrong)
    ]
    assert (report.picture(solver.task.matrix, solver.factors) == report.MISSED).sum() == summary[
        "false_negatives"
    ]
    if mode.get("lossless"):
        assert not wrong.any()
        assert summary["rank_lower_bound"] <= summary["rank"]
    if mode.get("allow_false_positives") is False:
        assert summary["false_positives"] == 0


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_a_seed_gives_one_result_on_any_number_of_cores_and_across_a_checkpoint(mode):
    ones, checkpoints = matrices.planted((40, 30), 4, 0.1, density=0.3)[0], []
    solver = Solver(BitMatrix.of_cells(ones), Options(seed=5, generations=12, **FEW | mode))
    solver.run(threads=1, each=lambda: checkpoints.append(solver.checkpoint()))
    assert len(checkpoints) == 13
    for threads, checkpoint in ((3, b""), (2, checkpoints[2]), (2, checkpoints[10])):
        other = Solver(solver.task.matrix, solver.options)
        other.run(checkpoint, threads)
        assert all(np.array_equal(a, b) for a, b in zip(solver.factors, other.factors, strict=True))


def least_cost(ones, known, rank, weight):
    """By trying every H, and every row of W for it."""
    subsets = np.array(list(itertools.product((False, True), repeat=rank)))
    price = np.where(ones, -1, weight) * known
    bases = itertools.combinations_with_replacement(
        itertools.product((False, True), repeat=ones.shape[1]), rank
    )
    return (ones & known).sum() + min(
        (price @ (subsets @ np.array(h)).T).min(axis=1).sum() for h in bases
    )


@pytest.mark.parametrize(("seed", "weight"), [(0, 1), (1, 1), (2, 0.5), (3, 3)])
def test_a_small_matrix_gets_its_true_optimum(seed, weight):
    unknown = noise((25, 6), 0.1, seed + 9)
    ones = noise((25, 6), 0.5, seed) & ~unknown
    summary, *_ = solve(ones, unknown, rank=2, generations=5, false_positive_weight=weight)
    cost = weight * summary["false_positives"] + summary["false_negatives"]
    assert cost == least_cost(ones, ~unknown, 2, weight)


@pytest.mark.parametrize(("shape", "rank"), [((70, 12), 3), ((9, 80), 8)])
def test_annealing_leaves_every_line_of_the_long_side_optimal(shape, rank):
    unknown = noise(shape, 0.1, 1)
    ones = noise(shape) & ~unknown
    matrix = BitMatrix.of_cells(ones, unknown)
    factors = Factors.empty(matrix, rank)
    ExactRows(matrix, rank).anneal(factors, 2, 30, np.random.default_rng(0), np.zeros(1, np.uint8))
    (w, h), price = dense(factors, shape), np.where(ones, -1, 1) * ~unknown
    if shape[0] < shape[1]:
        w, h, price = h.T, w.T, price.T
    subsets = np.array(list(itertools.product((False, True), repeat=rank)))
    assert h.any()
    assert (price * (w @ h)).sum(axis=1).tolist() == (price @ (subsets @ h).T).min(axis=1).tolist()


def test_cas_is_lossless():
    ones = noise((90, 70), 0.1)
    w, h = dense(seeding.cas(BitMatrix.of_cells(ones), np.random.default_rng(0)), ones.shape)
    assert (w @ h == ones).all()


@pytest.mark.parametrize("seed", range(3))
def test_the_first_generation_already_matches_textbook_grecond(seed):
    ones = matrices.planted((80, 60), 25, 0.01, seed)[0]
    w, h = dense(seeding.grecond(BitMatrix.of_cells(ones), 30, np.zeros(1, np.uint8)), ones.shape)
    textbook = matrices.grecond(ones, 30)[-1]
    assert solve(ones, rank=30, generations=0)[0]["error"] <= (w @ h != ones).sum() == textbook


def test_a_planted_matrix_is_recovered_with_its_rank():
    noisy, clean = matrices.planted((300, 200), 6, 0.03, density=0.2)
    summary, w, h, _ = solve(noisy, generations=14)
    assert (
        summary["rank"]
        == min(summary["rank_curve"], key=lambda point: point["description_length"])["rank"]
        == 6
    )
    assert (w @ h == clean).all()


@pytest.mark.parametrize("seed", [4, 6])
def test_a_true_rank_that_the_series_skips_is_still_found(seed):
    noisy, _ = matrices.planted((2000, 1000), 20, 0.03)
    assert solve(noisy, seed=seed, generations=19)[0]["rank"] == 20


def test_lossless_finds_a_cover_that_no_reduction_gives():
    summary, *_ = solve(~np.eye(6, dtype=bool), lossless=True)
    assert (summary["rank"], summary["error"]) == (4, 0)  # Sperner: C(4, 2) = 6


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"rank": 2}, "stalled"),
        ({"rank": 2, "generations": 3}, "generations"),
        ({"rank": 2, "time_limit": 0.05}, "time_limit"),
        ({"rank": 2, "target_error": 500}, "target_error"),
        ({"rank": 500}, "target_error"),
        ({"rank": 2, "method": "gbmf_paper"}, "generations"),
    ],
    ids=str,
)
def test_a_search_says_why_it_stopped(options, reason):
    assert solve(noise((20, 12)), **options)[0]["stopped_by"] == reason


def test_the_papers_algorithm_improves_on_its_seeding():
    history = solve(matrices.bar_images(6)[0], rank=3, method="gbmf_paper", generations=300)[0][
        "history"
    ]
    assert history[-1]["error"] < history[0]["error"]
