"""The paper's formula on dense matrices, sharing no code with the product."""

import numpy as np
import pytest


def dense_scores(links, sources, a=0.5, b=1, c=0, q=1, h=0):
    """Each linked item's score, from a set of (user, item) and source items or their weights."""
    users = {user: row for row, user in enumerate({user for user, _ in links})}
    items = {item: column for column, item in enumerate({item for _, item in links})}
    matrix = np.zeros((len(users), len(items)))
    for user, item in links:
        matrix[users[user], items[item]] = 1
    user_degree, item_degree = matrix.sum(axis=1), matrix.sum(axis=0)

    def once(heat):
        warmth = user_degree**-b * (matrix @ (heat * item_degree**-c))
        return item_degree**-a * (warmth**q @ matrix)

    weights = sources if isinstance(sources, dict) else dict.fromkeys(sources, 1)
    scores = once(np.array([float(weights.get(item, 0)) for item in items]))
    return dict(zip(items, scores + h * once(scores), strict=True))


def assert_is_top(listed, scores, limit, excluded=()):
    """The diffusion part of an answer holds the best positive scores, in order."""
    found = [item for item in listed if item["source"] == "diffusion"]
    best = sorted((s for i, s in scores.items() if s > 1e-12 and i not in excluded), reverse=True)
    assert [item["score"] for item in found] == pytest.approx(best[:limit], rel=1e-6)
    assert [item["score"] for item in found] == pytest.approx(
        [scores[i["id"]] for i in found], rel=1e-6
    )
    ids = [item["id"] for item in listed]
    assert len(set(ids)) == len(ids)
    assert not set(ids) & set(excluded)
