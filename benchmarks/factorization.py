"""GBMF on two cores, with default options. Every error is recounted from the factors."""

import json
import tracemalloc
from pathlib import Path

import numpy as np

from benchmarks import data, service
from benchmarks.report import duration, figure
from harness import matrices
from harness.server import Server, eventually
from heatlink.factorization import seeding
from heatlink.factorization.bits import BitMatrix, unpack
from heatlink.factorization.solver import Options, Solver, compile_kernels
from heatlink.formats.matrices.layouts import read_matrix
from heatlink.schemas.factorizations import MatrixLayout

CASES = ["records", "beat", "large", "lossless", "high-ranks", "paper", "planted", "isolation"]
CASES += ["limits", "predictions"]
# At ranks 2, 5 and 10, as Drogo, Gillis and Vandaele collected them.
BEST_KNOWN = {
    "zoo": (271, 125, 39),
    "heart": (1185, 736, 419),
    "lymp": (1174, 933, 669),
    "apb": (776, 677, 566),
    "tumor": (1351, 943, 510),
    "hepatitis": (1264, 984, 695),
    "audio": (1411, 1035, 749),
    "votes": (1246, 701, 218),
}
FEWEST = {
    "healthcare": 14,
    "domino": 20,
    "emea": 34,
    "firewall1": 64,
    "firewall2": 10,
    "apj": 453,
    "americas_small": 178,
}
# Columns a factor, factors a row, and the fewest roles of Blundo, Cimato and Siniscalchi's PRUCC.
UNDER_LIMITS = [
    ("healthcare", 10, 6, 20),
    ("healthcare", None, 2, 18),
    ("domino", 50, 6, 28),
    ("firewall1", 100, 10, 81),
    ("firewall1", None, 3, 85),
    ("firewall2", None, 2, 11),
    ("apj", None, 2, 492),
]
RECORDS = Path(__file__).with_name("records")


def run(case):
    compile_kernels()
    globals()[case.replace("-", "_")]()


def load(name):
    path = next((data.DATA / "matrices").glob(f"{name}.*"), data.DATA / "matrices" / name)
    found = read_matrix(path, path.name, MatrixLayout())
    ones = np.zeros(found.shape, bool)
    ones[found.ones] = True
    return ones, np.zeros_like(ones) if found.unknown is None else found.unknown


def solve(ones, unknown=None, **options):
    solver = Solver(BitMatrix.of_cells(ones, unknown), Options(**options))
    solver.run()
    w, h = (unpack(side, size) for side, size in zip(solver.factors, ones.shape, strict=True))
    wrong, summary = matrices.product(w.T, h) != ones, solver.summary()
    assert summary["error"] == (wrong if unknown is None else wrong & ~unknown).sum()
    return summary | {"w": w.T, "h": h}


def instances():
    return [
        (name, rank, best)
        for name, errors in BEST_KNOWN.items()
        for rank, best in zip((2, 5, 10), errors, strict=True)
    ]


def records():
    """A run ends early on reaching the record, which leaves its course until then unchanged."""
    for name, rank, best in instances():
        runs = [
            solve(*load(name), rank=rank, seed=seed, time_limit=10, target_error=best)
            for seed in range(5)
        ]
        error, seconds = (np.median([found[key] for found in runs]) for key in ("error", "seconds"))
        figure(
            f"{name}, rank {rank}",
            f"median {error:.0f} in {duration(seconds)} (best known {best})",
            error <= best,
        )


def beat():
    for name, rank, best in instances():
        if rank == 10 or (rank == 5 and name != "zoo") or name == "apb":
            found = solve(
                *load(name),
                rank=rank,
                seed=5,
                time_limit=10 if rank == 10 else 2,
                target_error=best - 1,
            )
            if found["error"] < best:
                figure(f"{name}, rank {rank}", f"{found['error']}, under the best known {best}")
                keep(name, rank, found)


def keep(name, rank, found):
    factors = [
        [np.flatnonzero(side).tolist() for side in pair]
        for pair in zip(found["w"].T, found["h"], strict=True)
    ]
    record = {"matrix": name, "rank": rank, "error": found["error"], "factors": factors}
    (RECORDS / f"{name}-{rank}-{found['error']}.json").write_text(
        json.dumps(record, separators=(",", ":")) + "\n"
    )


def large():
    error = np.median(
        [solve(*load("mushroom"), rank=10, seed=seed, time_limit=5)["error"] for seed in range(3)]
    )
    figure(
        "mushroom, rank 10, 5 s",
        f"median of three {error:,.0f} (target under 64,600)",
        error < 64_600,
    )
    found = solve(*load("cbcl"), rank=20, time_limit=120)
    figure(
        "cbcl, rank 20, 120 s",
        f"{found['error']:,} (target 129,553)",
        found["error"] <= 129_553,
    )
    if found["error"] < 129_348:
        keep("cbcl", 20, found)


def lossless():
    for name, fewest in FEWEST.items():
        found = solve(*load(name), lossless=True, time_limit=10)
        text = (
            f"{found['rank']} factors in {duration(found['seconds'])} (fewest known {fewest},"
            f" lower bound {found['rank_lower_bound']})"
        )
        figure(f"{name}, lossless", text, found["error"] == 0 and found["rank"] <= fewest)


def limits():
    for name, per_factor, per_row, theirs in UNDER_LIMITS:
        given = {"max_columns_per_factor": per_factor, "max_factors_per_row": per_row}
        found = solve(*load(name), lossless=True, time_limit=10, **given)
        assert found["error"] == 0 and found["w"].sum(axis=1).max() <= per_row
        assert per_factor is None or found["h"].sum(axis=1).max() <= per_factor
        text = f"{found['rank']} roles after {duration(found['history'][-1]['seconds'])}"
        label = f"{name}, {per_factor or 'any'} columns, {per_row} factors"
        figure(label, f"{text} (PRUCC {theirs})", found["rank"] <= theirs)
    for name, planted_roles in (("PLAIN_small_07", 30), ("PLAIN_medium_06", 250)):
        rank = solve(*load(name), lossless=True)["rank"]
        figure(name, f"{rank} roles (built from {planted_roles})", rank <= planted_roles)


def predictions():
    """A tenth of the known cells are hidden, and the job chooses its rank."""
    noisy = matrices.planted((400, 200), 8, 0.03, density=0.2)[0]
    cases = {"zoo": load("zoo"), "votes": load("votes"), "planted": (noisy, noisy & False)}
    for name, (ones, unknown) in cases.items():
        hidden = (np.random.default_rng(0).random(ones.shape) < 0.1) & ~unknown
        seen = ~(hidden | unknown)
        found = solve(ones & seen, ~seen, time_limit=5)
        majority = 2 * (ones & seen).sum(axis=0) > seen.sum(axis=0)
        guesses = matrices.product(found["w"], found["h"]), majority
        ours, usual = ((guess == ones)[hidden].mean() for guess in guesses)
        text = f"{ours:.1%} right at rank {found['rank']}; each column's majority {usual:.1%}"
        figure(f"{name}, hidden cells", text, ours > usual)


def high_ranks():
    """After the first generation alone; later ones can only lower the error."""
    for name in [
        *BEST_KNOWN,
        "mushroom",
        "healthcare",
        "domino",
        "emea",
        "firewall1",
        "firewall2",
        "americas_small",
    ]:
        ones = load(name)[0]
        ranks = sorted({min(min(ones.shape) * quarters // 4, 250) for quarters in (1, 2, 3)})
        textbook = matrices.grecond(ones, ranks[-1])
        pairs = [
            (solve(ones, rank=k, generations=0)["error"], textbook[min(k, len(textbook) - 1)])
            for k in ranks
        ]
        text = ", ".join(
            f"rank {k}: {ours:,} against {theirs:,}"
            for k, (ours, theirs) in zip(ranks, pairs, strict=True)
        )
        figure(f"{name}, against GreConD", text, all(ours <= theirs for ours, theirs in pairs))


def paper():
    rng = np.random.default_rng(0)
    for size in (20, 50, 100):
        errors = []
        for _ in range(100):
            ones = rng.random((size, size)) < 0.5
            seeded = [
                make(BitMatrix.of_cells(ones), size // 2, rng) for make in seeding.SEEDINGS.values()
            ]
            errors.append(
                [
                    (matrices.product(unpack(w, size).T, unpack(h, size)) != ones).sum()
                    for w, h in seeded
                ]
            )
        figure(
            f"seeding {size} × {size} at rank {size // 2}",
            "CAS {:.0f}, random {:.0f}".format(*np.mean(errors, axis=0)),
        )
    for label, ones, rank in (
        ("6 bar images", matrices.bar_images(6)[0], 3),
        ("25 faces", load("cbcl")[0].T[:25], 10),
    ):
        ones = np.ascontiguousarray(ones)
        errors = {
            "gbmf": solve(ones, rank=rank, time_limit=3)["error"],
            "gbmf_paper": solve(ones, rank=rank, method="gbmf_paper", generations=5000)["error"],
            "Asso": matrices.asso(ones, rank),
            "NMF": matrices.thresholded_nmf(ones, rank),
        }
        figure(
            f"{label}, rank {rank}",
            ", ".join(f"{name} {error}" for name, error in errors.items()),
        )
    images, bars = matrices.bar_images(500)
    found = solve(images, rank=40)
    count = len({row.tobytes() for row in found["h"]} & {bar.tobytes() for bar in bars})
    figure(
        "500 bar images, rank 40",
        f"{count} of 40 bars in {duration(found['seconds'])}",
        count == 40,
    )


def planted():
    noisy, clean = matrices.planted((2000, 1000), 20, 0.03)
    found = solve(noisy)
    off = (matrices.product(found["w"], found["h"]) != clean).sum()
    text = (
        f"rank {found['rank']}, {off} cells off the planted product, in"
        f" {duration(found['seconds'])}"
    )
    figure("planted rank 20, 2,000 × 1,000", text, found["rank"] == 20 and off < 100)
    costs = []
    for shape in ((2000, 1000), (6325, 3162)):
        ones = matrices.planted(shape, 20, 0.03)[0]
        tracemalloc.start()
        solver = Solver(BitMatrix.of_cells(ones), Options(rank=20, generations=2))
        solver.run()
        costs.append((solver.seconds / 3, tracemalloc.get_traced_memory()[1]))
        tracemalloc.stop()
    time_ratio, memory_ratio = np.divide(costs[1], costs[0])
    text = f"{time_ratio:.1f}× the time a generation, {memory_ratio:.1f}× the memory"
    figure("ten times the cells", text, max(time_ratio, memory_ratio) <= 11)


def isolation():
    with service.filled("ml-1m") as url, Server(url, workers=1) as server:
        client, http = service.client_of(server), service.Connection(server)
        client.factorize([[1]], rank=1)  # the worker has started

        def p99():
            with service.repeating(
                lambda n: http.call(f"{service.PATH}/users/{n * 7 % 6040}/recommendations"), 500
            ) as spans:
                eventually(lambda: len(spans) > 2500, pause=0.5)
            return np.quantile(spans, 0.99)

        idle, job = p99(), client.submit("factorization", rank=20, time_limit=60)
        eventually(
            lambda: client.job(job.id).progress.model_extra.get("stage") == "searching",
            pause=0.2,
        )
        busy = p99()
    figure(
        "p99 of lists beside a job",
        f"{duration(busy)} against {duration(idle)} idle (target 2×)",
        busy <= 2 * idle,
    )
