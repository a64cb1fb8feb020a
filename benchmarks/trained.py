"""The peers of a replay. Each is tuned by a replay of the earlier links, and then scored."""

from functools import partial

import numpy as np
import scipy.linalg
from implicit.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from benchmarks.histories import LIMIT, gain

TRAININGS = 5
ALL = 1 << 30
LATEST = [1, 2, 3, 5, 10, 20, 50, 100, ALL]
WEEK = 7 * 86_400


def als(links, factors, regularization, alpha):
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(factors, regularization, alpha, random_state=0)
        model.fit(links, show_progress=False)

    def scores(sources):
        with threadpool_limits(1, "blas"):
            return (
                model.recalculate_user(np.arange(sources.shape[0]), sources) @ model.item_factors.T
            )

    return scores


def ease(links, regularization):
    gram = (links.T @ links).toarray()
    gram[np.diag_indices_from(gram)] += regularization
    weights = scipy.linalg.inv(gram, overwrite_a=True, assume_a="pos")
    weights /= -weights.diagonal()
    np.fill_diagonal(weights, 0)
    weights = np.ascontiguousarray(weights)
    return lambda sources: sources @ weights


MODELS = {
    "ALS": [
        partial(als, factors=factors, regularization=regularization, alpha=alpha)
        for factors, regularization, alpha in (
            *((16, 10, 3), (32, 1, 1), (32, 30, 10), (64, 10, 1)),
            *((64, 30, 3), (64, 100, 10), (128, 30, 3), (128, 300, 30)),
        )
    ],
    "EASE": [partial(ease, regularization=value) for value in (30, 100, 300, 1000, 3000, 10_000)],
}


def peers(history):
    """Each peer's NDCG, and its settings. Only `ALS` must take all of a user's links."""
    earlier, found = history.part(slice(history.known)), {"trending": (trending(history), "")}
    for name, models in MODELS.items():
        tried = np.array([replayed(earlier, model, LATEST) for model in models])
        choices = {f"{name}, latest links": np.unravel_index(tried.argmax(), tried.shape)}
        if name == "ALS":
            choices[name] = tried[:, -1].argmax(), -1
        for label, (model, latest) in choices.items():
            [ndcg] = replayed(history, models[model], [LATEST[latest]])
            count = "all" if LATEST[latest] == ALL else LATEST[latest]
            found[label] = ndcg, f"{models[model].keywords}, {count} links"
    return found


def replayed(history, train, latest_counts):
    """The NDCG from each number of the user's latest links, which are always up to date."""
    size, gains = history.items.max() + 1, [[] for _ in latest_counts]
    for probes in np.array_split(history.probes(), TRAININGS):
        known = history.part(slice(history.before(probes[0])))
        links = csr_matrix((np.ones(len(known.users), np.float32), (known.users, known.items)))
        scores_of, trained = train(links), links.shape[1]
        owned = [own_items(history, probe) for probe in probes]
        for latest, found in zip(latest_counts, gains, strict=True):
            rows = [own[own < trained][-latest:] for own in owned]
            starts = np.cumsum([0, *map(len, rows)])
            cells = np.ones(starts[-1], np.float32), np.concatenate(rows), starts
            scores = np.full((len(probes), size), -np.inf, np.float32)
            scores[:, :trained] = scores_of(csr_matrix(cells, (len(probes), trained)))
            found += map(_gain, scores, owned, history.items[probes], strict=False)
    return np.mean(gains, axis=1)


def trending(history):
    """By the links of the last seven days, and then by all."""
    size, gains = history.items.max() + 1, []
    for probe in history.probes():
        known = history.items[: history.before(probe)]
        recent = known[history.seconds.searchsorted(history.seconds[probe] - WEEK) :]
        scores = np.bincount(recent, minlength=size) + np.bincount(known, minlength=size) / 1e7
        gains.append(_gain(scores, own_items(history, probe), history.items[probe]))
    return np.mean(gains)


def own_items(history, probe):
    known = history.before(probe)
    return history.items[:known][history.users[:known] == history.users[probe]]


def _gain(scores, own, item):
    scores[own] = -np.inf
    leading = np.argpartition(-scores, LIMIT)[:LIMIT]
    return gain(leading[np.argsort(-scores[leading])].tolist(), item)
