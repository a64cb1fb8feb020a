"""Every formula in plain SciPy or Python. The kernels are tested against them, so start here."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

import numpy as np
from scipy.sparse import csr_array

from heatlink.arrays import Array
from heatlink.scoring.formula import (
    DEGREE_PRIOR,
    LOOK_BACK,
    MIN_VISITS,
    RECENT_PRIOR,
    WELL_KNOWN,
    Formula,
)

History = Mapping[int, int]
"""The second of each item that a user has."""
Histories = Mapping[int, History]


def bhc(links: csr_array, sources: Array, lambda_: float) -> Array:
    """Every item's score. `links` is users × items, and `sources` is 1 at each source item."""
    user_degree = np.maximum(links.sum(axis=1), 1)
    item_degree = np.maximum(links.sum(axis=0), 1)
    warmth = links @ sources / user_degree
    return np.asarray(links.T @ warmth / item_degree**lambda_)


def diffuse(links: csr_array, sources: Array, formula: Formula, recent: Array) -> Array:
    """Every item's score under any formula. `sources` holds each item's weight."""
    user_degree = np.maximum(links.sum(axis=1), 1).astype(float)
    item_degree = np.maximum(links.sum(axis=0), 1).astype(float)

    def one_pass(heat: Array) -> Array:
        warmth = links @ (heat * item_degree**-formula.source_exponent)
        warmth = (warmth * user_degree**-formula.user_exponent) ** formula.sharpness
        return np.asarray(links.T @ warmth * item_degree**-formula.item_exponent)

    score = one_pass(sources)
    if formula.second_order:
        score = score + formula.second_order * one_pass(score)
    trend = (recent + RECENT_PRIOR) / (links.sum(axis=0) + DEGREE_PRIOR)
    return np.asarray(score * trend**formula.trend)


def places(history: History) -> dict[int, float]:
    """How many links lie after each item. Those of its own moment count by half."""
    seconds = np.array(list(history.values()))
    return {
        item: float((seconds > second).sum() + ((seconds == second).sum() - 1) / 2)
        for item, second in history.items()
    }


def by_recency(history: History, formula: Formula) -> dict[int, float]:
    return {item: (1 + place) ** -formula.recency for item, place in places(history).items()}


def ordered(
    everybody: Histories, weights: Mapping[int, float], own: History, formula: Formula
) -> dict[int, float]:
    """Each item's heat in the ordered walk, from a history whose items have `weights`."""
    heat, visits = defaultdict[int, float](float), dict(_visits(everybody, own, formula))
    for source, visited in visits.items():
        for history in visited:
            place, moment = places(history), Counter(history.values())[history[source]]
            after = {item: place[source] - place[item] for item in history}
            distance = {item: abs(n) or max(moment / 2, 1) for item, n in after.items()}
            near = [item for item in history if distance[item] <= formula.window]
            shared = sum(weights[i] for i in near if i in visits and i != source and after[i] <= 0)
            amount = weights[source] * len(visited) ** -formula.source_exponent
            amount *= len(history) ** -formula.user_exponent * (1 + formula.agreement * shared) ** 2
            for item in near:
                direction = np.interp(after[item], (-1, 1), (formula.backward, 1))
                heat[item] += amount * direction * distance[item] ** -formula.distance_exponent
    return heat


def overlap(
    everybody: Histories, weights: Mapping[int, float], own: History, formula: Formula
) -> dict[int, float]:
    """Each item's heat when it is weighed by its evidence."""
    heat, reach = defaultdict[int, float](float), 60 * formula.minutes or np.inf
    for source, visited in _visits(everybody, own, formula):
        unproven = min(sum(source in history for history in everybody.values()) / WELL_KNOWN, 1)
        for item in {item for history in visited for item in history}:
            shared = [
                len(history) ** -formula.user_exponent
                for history in visited
                if item in history and abs(history[item] - history[source]) <= reach
            ]
            amount = weights[source] * len(visited) ** -formula.source_exponent * sum(shared)
            heat[item] += amount * (len(shared) - unproven) / (len(shared) + formula.evidence)
    return heat


def _visits(
    everybody: Histories, own: History, formula: Formula
) -> Iterator[tuple[int, list[History]]]:
    """Each source of a bounded walk, with the histories of the users that it visits."""
    degrees = Counter(item for history in everybody.values() for item in history)
    for source, second in own.items():
        later = [degrees[item] > 1 for item in own if own[item] > second]
        if sum(later) < formula.latest_items and len(later) < LOOK_BACK * formula.latest_items:
            share = int(formula.latest_users / (1 + places(own)[source]))
            count = min(formula.latest_users, max(share, MIN_VISITS))
            holders = sorted((h[source], user) for user, h in everybody.items() if source in h)
            yield source, [everybody[user] for _, user in holders[-count:]]
