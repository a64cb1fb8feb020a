"""One version of a dataset's items: ids, fields, and which of them may be listed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from heatlink.arrays import Array
from heatlink.datasets.vocabulary import Vocabulary
from heatlink.graph.adjacency import NO_KEYS, as_keys
from heatlink.graph.versioned import VersionedArray, VersionedDict
from heatlink.store.ids import NO_DETAILS, Details

MAX_KEPT_MASKS = 32


class Catalogue:
    def __init__(
        self,
        names: Vocabulary,
        details: VersionedDict[int, Details],
        members: VersionedDict[str, Array],
        visible: VersionedArray,
    ) -> None:
        self.names = names
        self.details = details
        self._members = members
        self._visible_versions = visible
        self.visible = visible.current
        """By key: neither hidden nor deleted."""
        self._masks: dict[tuple[str, ...], Array] = {}

    @classmethod
    def of(cls, size: int, ids: dict[int, str], details: dict[int, Details]) -> Catalogue:
        """`size` is one more than the highest key."""
        members = _by_category(details.items())
        visible = np.zeros(size, bool)
        visible[_visible_keys(ids, details)] = True
        return cls(
            Vocabulary.of(ids),
            VersionedDict(details),
            VersionedDict({name: as_keys(keys) for name, keys in members.items()}),
            VersionedArray(visible),
        )

    def updated(
        self, size: int, changed: Sequence[int], ids: dict[int, str], details: dict[int, Details]
    ) -> Catalogue:
        """The next version. A changed key that has no id has been deleted."""
        former = {key: found for key in changed if (found := self.details.get(key))}
        left, joined = _by_category(former.items()), _by_category(details.items())
        members: dict[str, Array | None] = {}
        for name in left.keys() | joined.keys():
            if left[name] != joined[name]:
                kept = self.members(name)[~np.isin(self.members(name), left[name])]
                keys = np.concatenate((kept, as_keys(joined[name])))
                members[name] = keys if len(keys) else None
        keys = as_keys(changed)
        visible = self._visible_versions.edit(size, keys)
        visible[keys] = False
        visible[_visible_keys(ids, details)] = True
        return Catalogue(
            self.names.updated(changed, ids),
            self.details.updated(dict.fromkeys(former) | details),
            self._members.updated(members),
            self._visible_versions,
        )

    def describe(self, key: int) -> Details:
        return self.details.get(key) or NO_DETAILS

    def members(self, category: str) -> Array:
        keys = self._members.get(category)
        return NO_KEYS if keys is None else keys

    def in_any(self, categories: tuple[str, ...]) -> Array:
        """By key: whether the item is in one of the categories."""
        if (mask := self._masks.get(categories)) is None:
            if len(self._masks) >= MAX_KEPT_MASKS:
                self._masks.clear()
            mask = np.zeros(len(self.visible), bool)
            mask[np.concatenate([self.members(category) for category in categories])] = True
            self._masks[categories] = mask
        return mask


def _visible_keys(ids: dict[int, str], details: dict[int, Details]) -> Array:
    hidden = {key for key, found in details.items() if found.hidden}
    return as_keys([key for key in ids if key not in hidden])


def _by_category(details: Iterable[tuple[int, Details]]) -> defaultdict[str, list[int]]:
    members = defaultdict(list)
    for key, found in details:
        for category in found.categories or ():
            members[category].append(key)
    return members
