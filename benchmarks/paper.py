"""The heat conduction paper's MovieLens results, through the HTTP API. Redraws docs/paper.png.

MovieLens 100K with ratings above 2, all 1,682 films as candidates, ten random 10% probes, L = 10.
"""

from pathlib import Path

import matplotlib.pyplot as plt

from benchmarks import data, service
from benchmarks.report import figure
from harness.server import Server

CASES = ["ml-100k"]
LAMBDAS = [round(0.02 * step, 2) for step in range(61)]
TABLE_4 = {
    "mass": (0.1060, 0.617, 233),
    "heat": (0.1516, 0.750, 3.09),
    "heter_nbi": (0.1010, 0.682, 220),
    "ho_cf": (0.0826, 0.9127, 237),
    "whc": (0.0914, 0.941, 179),
    "bhc": (0.0852, 0.925, 197),
}
MEASURES = {
    "ranking_score": "ranking score ⟨r⟩",
    "hamming_diversity": "diversity S",
    "mean_degree": "popularity ⟨k⟩",
}


def run(name):
    named = [{"algorithm": name} | ({"lambda": 0.84} if name == "bhc" else {}) for name in TABLE_4]
    with service.database("sqlite") as url, Server(url, workers=1) as server:
        client = service.client_of(server)
        client.import_file(data.DATA / "links/ml-100k/u.item", table="items")
        client.import_file(data.DATA / "links/ml-100k/u.data", min_rating=3)
        candidates = named + [{"lambda": value} for value in LAMBDAS]
        results = client.evaluate(candidates, split="random", runs=10, seed=0).results
    table, curve = dict(zip(TABLE_4, results, strict=False)), results[len(named) :]
    for algorithm, printed in TABLE_4.items():
        ours = [getattr(table[algorithm], measure) for measure in MEASURES]
        figure(
            f"{algorithm}: ⟨r⟩ / S / ⟨k⟩",
            "{:.4f} / {:.3f} / {:.1f} against the paper's {} / {} / {}".format(*ours, *printed),
        )
    best = min(curve, key=lambda result: result.ranking_score).candidate.lambda_
    figure("the best λ", f"{best} against the paper's 0.84", 0.8 <= best <= 0.88)
    draw(table, curve)


def draw(table, curve):
    picture, (top, bottom) = plt.subplots(2, 3, figsize=(11, 6), layout="constrained")
    for axes, (measure, label), printed in zip(top, MEASURES.items(), TABLE_4["bhc"], strict=True):
        axes.plot(
            LAMBDAS,
            [getattr(result, measure) for result in curve],
            color="#cf420a",
            label="Heatlink",
        )
        axes.plot(0.84, printed, "ko", label="the paper")
        axes.set(xlabel="λ", ylabel=label)
    top[0].legend()
    for axes, algorithm in zip(bottom, ("mass", "heat", "bhc"), strict=True):
        points = table[algorithm].degree_histogram
        axes.loglog([p.degree for p in points], [p.count for p in points], ".", color="#2374c6")
        axes.set(title=algorithm, xlabel="degree k", ylabel="times listed n(k)", xlim=(0.8, 600))
    picture.savefig(Path(__file__).parents[1] / "docs/paper.png", dpi=80)
