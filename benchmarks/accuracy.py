"""How good the lists are: auto-tuning, time splits, Gowalla's split, ALS, and a sweep's speed."""

import time
from contextlib import contextmanager

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix

from benchmarks import data, service
from benchmarks.lists import blocked_scores
from benchmarks.report import figure, speedup, timed
from harness.server import Server, eventually

CASES = ["auto", "time", "gowalla", "als", "sweep"]
FILES = {
    "ml-100k": "ml-100k/u.data",
    "ml-1m": "ml-1m/ratings.dat",
    "online-retail": "online-retail/all.csv.gz",
    "movietweetings": "movietweetings/ratings.dat",
    "gowalla": "gowalla/train.csv",
    "ml-latest-small": "ml-latest-small/ratings.csv",
    "book-crossing": "book-crossing/with-header.csv",
    "amazon-beauty": "amazon-beauty/links.csv.gz",
    "taobao": "taobao/train.csv.gz",
    "book-crossing-2": "book-crossing/no-header.csv",
}
LAST_DAYS = {"movietweetings": (7, 1), "online-retail": (14, 1.5)}
RECENTLY_POPULAR = {"algorithm": "popular", "recent": True}
TUNING_SECONDS = 20


def run(case):
    with service.database("sqlite") as url, Server(url, workers=1) as server:
        {"auto": auto, "time": time_splits, "gowalla": gowalla, "als": als, "sweep": sweep}[case](
            service.client_of(server)
        )


@contextmanager
def dataset(client, name, links, auto_tune=False):
    made = client.dataset(name)
    made.create()
    made.configure(auto_tune=auto_tune)
    made.import_file(data.DATA / "links" / links if isinstance(links, str) else links)
    if auto_tune:
        eventually(lambda: made.info().tuning, 600, 0.2)
    yield made
    made.delete()


def described(shop):
    return shop.info().tuning.reason


def auto(client):
    """With no times, and a random fifth kept out, against the best λ in hindsight."""
    for name in list(FILES)[:5]:
        links, is_test = random_fifth(client, name)
        with (
            dataset(client, "test", links.filter(is_test)),
            dataset(client, "train", links.filter(~is_test), auto_tune=True) as shop,
        ):
            figure(name, described(shop))
            candidates = [{}, *({"lambda": step / 25} for step in range(28))]
            chosen, *others = shop.evaluate(candidates, probe_dataset="test", limit=20).results
        best = max(others, key=lambda result: result.ndcg)
        text = f"{chosen.ndcg:.4f}; the best λ, {best.candidate.lambda_}, has {best.ndcg:.4f}"
        figure(f"{name}, NDCG@20", text, chosen.ndcg >= best.ndcg)


def random_fifth(client, name):
    with dataset(client, "all", FILES[name]) as whole:
        links = pl.read_parquet(whole.export(format="parquet")).select("user", "item")
    return links, np.random.default_rng(0).random(len(links)) < 0.2


def time_splits(client):
    for name in LAST_DAYS:
        with dataset(client, name, FILES[name]) as shop:
            last_days(client, name, pl.read_parquet(shop.export(format="parquet")))


def last_days(client, name, links):
    """Tuned on the earlier links alone."""
    days, target = LAST_DAYS[name]
    is_late = pl.col("first_at") >= links["last_at"].max() - pl.duration(days=days)
    earlier = links.filter(~is_late).with_columns(
        last_at=pl.when(pl.col("last_at") < links.filter(is_late)["first_at"].min())
        .then("last_at")
        .otherwise("first_at")
    )
    with (
        dataset(client, "probe", links.filter(is_late)),
        dataset(client, "earlier", earlier, auto_tune=True) as shop,
    ):
        tuned, popular = shop.evaluate([{}, RECENTLY_POPULAR], probe_dataset="probe").results
    figure(
        f"{name}, tuned on the earlier links", str(tuned.candidate.model_dump(exclude_none=True))
    )
    ratio = tuned.recall / popular.recall
    text = (
        f"{tuned.recall:.4f} against {popular.recall:.4f} for recently popular: {ratio:.2f}×"
        f" (target {target}×)"
    )
    figure(f"{name}, Recall@10 on the last {days} days", text, ratio >= target)


def gowalla(client):
    with (
        dataset(client, "test", "gowalla/test.csv"),
        dataset(client, "train", "gowalla/train.csv", auto_tune=True) as shop,
    ):
        answer = shop.evaluate([{"algorithm": "mass"}, {}], probe_dataset="test", limit=20)
        figure("Gowalla's training links", described(shop))
    for label, found, target in zip(
        ("mass", "the auto-tuned default"), answer.results, (0.185, 0.179), strict=True
    ):
        text = (
            f"Recall@20 {found.recall:.4f}, NDCG@20 {found.ndcg:.4f}, over {answer.users:,} users"
        )
        figure(f"Gowalla's split, {label}", text, found.recall >= target)


def als(client):
    """Both tune on a validation tenth of the training links, for the same time on two cores."""
    ratios = []
    for name in list(FILES)[:5]:
        links, is_test = random_fifth(client, name)
        with (
            dataset(client, "test", links.filter(is_test)),
            dataset(client, "train", links.filter(~is_test)) as shop,
        ):
            best = shop.tune(
                algorithm="diffusion", limit=20, seed=0, time_limit=TUNING_SECONDS
            ).best
            ours = shop.evaluate([best], probe_dataset="test", limit=20).results[0].ndcg
        codes = [links[side].rank("dense").to_numpy() - 1 for side in ("user", "item")]
        theirs, settings = tuned_als(*codes, is_test)
        ratios.append(ours / theirs)
        text = (
            f"{ours:.4f} against {theirs:.4f} for ALS {settings}: {ratios[-1]:.3f}× (target 0.93×)"
        )
        figure(f"{name}, NDCG@20", text, ratios[-1] >= 0.93)
        figure("", str(best.model_dump(exclude_none=True)))
    mean = np.exp(np.log(ratios).mean())
    figure("geometric mean", f"{mean:.3f}× (target 1×)", mean >= 1)


def tuned_als(users, items, is_test):
    """A coordinate search from a good start, of at least eight fits however long they take."""
    from implicit.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    def matrix(chosen):
        return csr_matrix(
            (np.ones(chosen.sum(), np.float32), (users[chosen], items[chosen])),
            data.shape_of(users, items),
        )

    def ndcg(settings, train, test, most):
        with threadpool_limits(1, "blas"):
            model = AlternatingLeastSquares(**settings, random_state=0)
            model.fit(train, show_progress=False)
            scored = np.random.default_rng(0).permutation(
                np.flatnonzero(train.getnnz(1) * test.getnnz(1))
            )[:most]
            lists, _ = model.recommend(scored, train[scored], N=20)
        gains = 1 / np.log2(np.arange(20) + 2)
        hits = test[scored[:, None], lists].toarray()
        return (hits @ gains / gains.cumsum()[np.minimum(test.getnnz(1)[scored], 20) - 1]).mean()

    is_validation = ~is_test & (np.random.default_rng(1).random(len(users)) < 0.1)
    parts, scores = (matrix(~is_test & ~is_validation), matrix(is_validation)), {}
    best = {"factors": 64, "regularization": 30.0, "alpha": 3.0}
    deadline = time.monotonic() + TUNING_SECONDS

    def score(settings):
        key = tuple(settings.values())
        if key not in scores and (time.monotonic() < deadline or len(scores) < 8):
            scores[key] = ndcg(settings, *parts, 5000)
        return scores.get(key, 0)

    for step in (3, 2, 1.4):
        for name in ("alpha", "regularization", "factors"):
            for factor in (step, 1 / step):
                while score(best) < score(
                    moved := best | {name: type(best[name])(round(best[name] * factor, 2))}
                ):
                    best = moved
    return ndcg(best, matrix(~is_test), matrix(is_test), None), tuple(best.values())


def sweep(client):
    """SciPy's time is for one λ, times 21; it makes the lists and ranks the probe."""
    for name in ("ml-1m", "gowalla"):
        users, items = data.load(name)
        held = np.random.default_rng(0).random(len(users)) < 0.1
        with dataset(client, name, pl.DataFrame({"user": users, "item": items})) as shop:
            ours, _ = timed(
                lambda shop=shop: shop.evaluate([{"lambda": step / 20} for step in range(21)])
            )
        train, probe = (data.matrix_of(users, items) for _ in range(2))
        train.data[held], probe.data[~held] = 0, 0
        train.eliminate_zeros()
        probe.eliminate_zeros()
        theirs, _ = timed(lambda train=train, probe=probe: with_scipy(train, probe))
        speedup(f"{name}, 21 values of λ", ours, "SciPy", 21 * theirs, 10)


def with_scipy(train, probe):
    for start, scores in blocked_scores(train, 0.5):
        np.argpartition(-scores, 10)
        held = probe[start : start + len(scores)]
        for row, items in zip(scores, np.split(held.indices, held.indptr[1:-1]), strict=True):
            for score in row[items]:
                np.count_nonzero(row > score), np.count_nonzero(row == score)
