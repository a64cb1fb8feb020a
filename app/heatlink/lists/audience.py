"""The users who would rank one item highest: those with the most of its similar items.

score[l] = k_l^-USER_EXPONENT · Σ_{l's items β} (β's place among the similar)^-½ · freshness
"""

import numpy as np

from heatlink.arrays import Array
from heatlink.datasets.state import State
from heatlink.lists import pipeline, sources
from heatlink.lists.plan import Plan
from heatlink.schemas.recommendations import Options

NEIGHBOURS = Options(limit=100)
USER_EXPONENT = 0.25
OWN_WEIGHT = 5.0
"""Of the item itself, for a user who has it only by a `relist` kind."""
HALVED_AFTER_SECONDS, LEAST_FRESHNESS = 365 * 86_400, 0.25


def audience(state: State, item: int, count: int) -> tuple[Array, Array]:
    """The keys and the scores of the best users, ties by key."""
    plan, rows = Plan.of(state, NEIGHBOURS, for_basket=True), state.graph.items
    lists = pipeline.run(plan, sources.of_item_keys(plan, np.array([item])))
    is_alike = (lists.scores > 0) | (False if lists.origins is None else lists.origins > 0)
    spans = rows.spans[[item, *lists.items[is_alike].tolist()]].tolist()
    links = [slice(start, start + degree) for start, degree in spans]
    newest = max(rows.seconds[span][-1:].sum(dtype=float) for span in links)
    scores = np.zeros(len(state.graph.users.spans))
    for place, span in enumerate(links):
        freshness = 1 / (1 + (newest - rows.seconds[span]) / HALVED_AFTER_SECONDS)
        weight = place**-0.5 if place else OWN_WEIGHT
        scores[rows.cells[span]] += weight * np.maximum(freshness, LEAST_FRESHNESS)
    scores[_having(state, item)] = 0
    users = np.flatnonzero(scores)
    scores = scores[users] * state.graph.users.degrees[users] ** -USER_EXPONENT
    if len(users) > count:
        is_best = scores >= np.partition(scores, -count)[-count]
        users, scores = users[is_best], scores[is_best]
    order = np.argsort(-scores, kind="stable")[:count]
    return users[order], scores[order]


def _having(state: State, item: int) -> Array:
    """By user, whether the item is never listed for them."""
    marks, relisted = state.marks, state.kinds.relisted
    has_it = np.zeros(len(state.graph.users.spans), bool)
    has_it[state.graph.items.of(item)] = True
    if relisted:
        has_it[marks.users_with(item, relisted)] = False
    has_it[marks.users_with(item, ~relisted)] = True  # a block too
    return has_it
