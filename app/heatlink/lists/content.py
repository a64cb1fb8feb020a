"""Items that resemble a list's sources in their categories, attributes and title words.

With r a feature's rarity, and an item's length that of its vector of rarities:

    wanted[f] = r_f² · (mean degree of f's items + 1)^APPEAL · Σ_{sources β with f} w_β / length_β
    score[α]  = Σ_{f of α} wanted[f] / √length_α · max(k_α, FEW_LINKS)^PROVEN

The root, where a cosine has the whole length, keeps barely described items from winning.
"""

import heapq
from typing import Any

import numpy as np

from heatlink.arrays import Array, inlined, kernel, with_fixed_types
from heatlink.datasets.features import Features, features_in
from heatlink.datasets.state import State
from heatlink.graph.rows import Rows
from heatlink.scoring.query import Eligible, Scratch, scratch_for
from heatlink.scoring.top import OverBudget, Queries

FEW_LINKS = 5
"""An item with fewer links is new enough for `explore`."""
APPEAL, PROVEN = 0.25, 0.1
MAX_SOURCES = 1000  # the latest
GRID = 2.0**30  # what features want is rounded, so that its sums are exact in any order
LINKS_PER_FEATURE = 50  # that a walk visits while one of a source's features is looked up


def alike(
    state: State,
    query: Queries,
    eligible: Eligible,
    count: int,
    budget: int,
    only_new: bool = False,
) -> list[int]:
    """The best items for one query, ties by key."""
    start, size = query.sources.spans[0].tolist()
    own = slice(start + max(size - MAX_SOURCES, 0), start + size)
    sources = query.sources.cells[own]
    if not (size and state.items.details.size):
        return []
    weights = query.weights[own] if len(query.weights) else np.ones(len(sources))
    excluded = np.concatenate((eligible.excluded, query.left_out.of(0)))
    features, spans = features_in(state.items, budget), state.graph.items.spans
    eligible, scratch = eligible._replace(excluded=excluded), scratch_for(state.graph)
    found = _alike(features, spans, sources, weights, eligible, only_new, count, scratch, budget)
    if found is None:
        raise OverBudget
    return list(found.tolist())


@inlined
def _row(rows: Rows, node: Any) -> Array:
    start = rows.spans[node, 0]
    return rows.cells[start : start + rows.spans[node, 1]]


@with_fixed_types
@kernel
def _alike(
    features: Features,
    spans: Array,
    sources: Array,
    weights: Array,
    eligible: Eligible,
    only_new: bool,
    count: int,
    scratch: Scratch,
    budget: int,
) -> Array | None:
    wanted = {np.uint32(0): 0.0 for _ in range(0)}
    for position, source in enumerate(sources):
        if source < len(features.lengths) and weights[position] > 0:
            for feature in _row(features.by_item, source):
                budget -= LINKS_PER_FEATURE
                if feature not in wanted:
                    wanted[feature] = 0.0
                    budget -= 8 * features.by_feature.spans[feature, 1]
                wanted[feature] += weights[position] / features.lengths[source]
        if budget < 0:
            return None
    most, heat, reached = 0.0, scratch.heat, 0
    for feature in wanted:
        holders, links = _row(features.by_feature, feature), 0
        for item in holders:
            links += spans[item, 1] if item < len(spans) else 0
        wanted[feature] *= features.rarities[feature] ** 2 * (links / len(holders) + 1) ** APPEAL
        most = max(most, wanted[feature])
    for feature, amount in wanted.items():
        amount = np.ceil(amount / most * GRID)
        for item in _row(features.by_feature, feature):
            if item < len(spans) and not (only_new and spans[item, 1] >= FEW_LINKS):
                scratch.reached_items[reached] = item
                reached, heat[item] = reached + (heat[item] == 0), heat[item] + amount
    for item in eligible.excluded:
        heat[item] = 0
    best = [(0.0, 0)] * min(count, reached)
    for item in scratch.reached_items[:reached]:
        score, heat[item] = heat[item] * eligible.mask[item] / np.sqrt(features.lengths[item]), 0
        score *= eligible.boosts[item] if len(eligible.boosts) else 1.0
        score *= (spans[item, 1] / FEW_LINKS) ** PROVEN if spans[item, 1] > FEW_LINKS else 1.0
        if score > 0 and (score, -np.int64(item)) > best[0]:
            heapq.heapreplace(best, (score, -int(np.int64(item))))
    found = np.empty(len(best), np.int64)
    place = len(best)
    while best:
        score, negated = heapq.heappop(best)
        found[place - 1], place = -negated if score else -1, place - 1
    return found[found >= 0]
