"""A second graph, of items and their features: categories, text attributes and title words."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array, kernel
from heatlink.datasets.catalogue import Catalogue
from heatlink.datasets.journal import Follower
from heatlink.graph.adjacency import NO_KEYS, Graph, as_keys
from heatlink.graph.rows import Rows
from heatlink.scoring.top import OverBudget
from heatlink.store.ids import Details

KEYS_AT_ONCE = 5000  # for which the GIL is held
_WORD = re.compile(r"\w\w+")


class Features(NamedTuple):
    by_item: Rows
    """It may end before the catalogue does."""
    by_feature: Rows
    rarities: Array
    """Inverse document frequencies, in 64ths, so that sums of their squares are exact."""
    lengths: Array
    """By item, the length of its vector of rarities."""


def features_of(details: Details) -> set[object]:
    """Numbers and booleans, such as price and stock, say little of what an item is."""
    found: set[object] = {*_WORD.findall((details.title or "").casefold())}
    found.update((None, category) for category in details.categories or ())
    for name, value in (details.attributes or {}).items():
        values = value if isinstance(value, list) else [value]
        found.update((name, text) for text in values if isinstance(text, str) and text)
    return found


class _Indexer(Follower):
    cost = 5000

    def __init__(self, _: None) -> None:
        self._graph = Graph((0, 0), NO_KEYS, NO_KEYS)
        self._keys: dict[object, int] = {}
        self._features = self._measured()

    @property
    def is_worn(self) -> bool:
        return len(self._keys) > 2 * self._graph.snapshot.links + 1000

    def follow(self, catalogue: Catalogue, keys: Array, budget: int) -> Features:
        graph, known = self._graph, self._keys
        gained: list[int] = []
        lost: list[int] = []
        for key in self._concerned(catalogue, keys):
            now = {
                known.setdefault(name, len(known)) for name in features_of(catalogue.describe(key))
            }
            before = set(graph.snapshot.users.of(key).tolist())
            gained += [key << 32 | feature for feature in now - before]
            lost += [key << 32 | feature for feature in before - now]
        if not (gained or lost):
            return self._features
        if 3 * graph.snapshot.links > budget:
            raise OverBudget
        graph.remove(*_sides(lost))
        size = max(len(catalogue.visible), len(graph.snapshot.users.spans))
        graph.add((size, len(known)), *_sides(gained))
        if graph.is_fragmented:
            graph.compact()
        self._features = self._measured()
        return self._features

    def _concerned(self, catalogue: Catalogue, keys: Array) -> Iterator[int]:
        """Those that are described, or that had features. Most of a large catalogue may be bare."""
        had = self._graph.snapshot.users.degrees
        for start in range(0, len(keys), KEYS_AT_ONCE):
            part = keys[start : start + KEYS_AT_ONCE].tolist()
            found = zip(part, catalogue.details.get_each(part), strict=True)
            yield from [key for key, details in found if details or (key < len(had) and had[key])]

    def _measured(self) -> Features:
        by_item, by_feature = self._graph.snapshot[:2]
        described = np.count_nonzero(by_item.degrees)
        rarities = np.rint(64 + 64 * np.log((1 + described) / (1.0 + by_feature.degrees))) / 64
        return Features(by_item, by_feature, rarities, _lengths(by_item, rarities))


def _sides(pairs: list[int]) -> tuple[Array, Array]:
    packed = np.array(pairs, np.int64)
    return as_keys(packed >> 32), as_keys(packed & 0xFFFFFFFF)


@kernel
def _lengths(by_item: Rows, rarities: Array) -> Array:
    squares = np.zeros(len(by_item.spans))
    for item in range(len(squares)):
        start = by_item.spans[item, 0]
        for feature in by_item.cells[start : start + by_item.spans[item, 1]]:
            squares[item] += rarities[feature] ** 2
    return np.sqrt(squares)


def features_in(catalogue: Catalogue, budget: int) -> Features:
    features: Features = catalogue.followed(_Indexer, None, budget)
    return features
