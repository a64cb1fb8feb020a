"""One version of a dataset's items: ids, fields, and which of them may be listed."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from heatlink.arrays import Array
from heatlink.datasets.journal import MAX_FOLLOWERS, Follower, Followers, Journal
from heatlink.datasets.vocabulary import Vocabulary
from heatlink.errors import Invalid
from heatlink.graph.adjacency import as_keys
from heatlink.graph.versioned import VersionedArray, VersionedDict
from heatlink.schemas.recommendations import Shaping
from heatlink.schemas.rules import Values, values_of
from heatlink.store.ids import NO_DETAILS, Details


@dataclass(slots=True, eq=False)
class Catalogue:
    names: Vocabulary
    details: VersionedDict[int, Details]
    visible: Array
    """By key: neither hidden nor deleted."""
    journal: Journal
    _attributes: VersionedDict[tuple[str, bool], int]
    """How many items have each attribute, by whether it is other than a number."""
    _visible_versions: VersionedArray
    _followers: Followers
    _followed: dict[Hashable, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, size: int, ids: dict[int, str], details: dict[int, Details]) -> Catalogue:
        """`size` is one more than the highest key."""
        visible = VersionedArray(np.zeros(size, bool))
        visible.current[_visible_keys(ids, details)] = True
        attributes = VersionedDict(_attributes_of(details.values()).items())
        names, described = Vocabulary.of(ids), VersionedDict(details.items())
        return cls(names, described, visible.current, Journal(), attributes, visible, Followers())

    def updated(
        self, size: int, changed: Sequence[int], ids: dict[int, str], details: dict[int, Details]
    ) -> Catalogue:
        """The next version. A changed key that has no id has been deleted."""
        former = {key: found for key in changed if (found := self.details.get(key))}
        gained = _attributes_of(details.values())
        gained.subtract(_attributes_of(former.values()))
        counts = {k: (self._attributes.get(k) or 0) + n or None for k, n in gained.items() if n}
        keys = as_keys(changed)
        visible = self._visible_versions.edit(size, keys)
        visible[keys] = False
        visible[_visible_keys(ids, details)] = True
        return Catalogue(
            self.names.updated(changed, ids),
            self.details.updated(dict.fromkeys(former) | details),
            visible,
            self.journal.extended(keys, size),
            self._attributes.updated(counts),
            self._visible_versions,
            self._followers,
        )

    def describe(self, key: int) -> Details:
        return self.details.get(key) or NO_DETAILS

    def values_of(self, name: str, key: int) -> Values:
        """An item's values of a field, as rules see them."""
        if name == "id":
            return values_of(self.names.ids.get(key))
        if (details := self.details.get(key)) is None:
            return ()
        return values_of(
            details.categories if name == "category" else (details.attributes or {}).get(name)
        )

    def followed(self, make: Callable[[Any], Follower], name: Hashable, budget: int) -> Any:
        """The result of the follower `make(name)` for this version."""
        if (result := self._followed.get((make, name))) is None:
            if len(self._followed) > MAX_FOLLOWERS:
                self._followed.clear()
            result = self._followed[make, name] = self._followers.result(self, make, name, budget)
        return result

    def check(self, shaping: Shaping) -> None:
        """Refuse rules that no item could meet because of a slip."""
        for name, needs_text in shaping.attribute_needs:
            if self._attributes.get((name, True)):
                continue
            if not self._attributes.get((name, False)):
                raise Invalid(
                    f"No item has the attribute '{name}'. Check its spelling, or set it with a "
                    "POST to the dataset's /items, or an import's attribute_columns."
                )
            if needs_text:
                raise Invalid(
                    f"The attribute '{name}' holds numbers. Compare it with one, such as 4.5."
                )


def _visible_keys(ids: dict[int, str], details: dict[int, Details]) -> Array:
    hidden = {key for key, found in details.items() if found.hidden}
    return as_keys([key for key in ids if key not in hidden])


def _attributes_of(details: Iterable[Details]) -> Counter[tuple[str, bool]]:
    return Counter(
        (name, type(value) not in (int, float))
        for found in details
        for name, value in (found.attributes or {}).items()
    )
