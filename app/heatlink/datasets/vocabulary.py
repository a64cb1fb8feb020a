"""Between outside ids and the graph's node numbers."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from heatlink.arrays import Array
from heatlink.graph.adjacency import as_keys
from heatlink.graph.versioned import VersionedDict


class Vocabulary(NamedTuple):
    keys: VersionedDict[str, int]
    ids: VersionedDict[int, str]

    @classmethod
    def of(cls, ids: dict[int, str]) -> Vocabulary:
        keys = VersionedDict(zip(ids.values(), ids, strict=True))
        return cls(keys, VersionedDict(ids.items()))

    def updated(self, changed: Iterable[int], ids: Mapping[int, str]) -> Vocabulary:
        """The next version. A changed key that is not in `ids` has been deleted."""
        gone = {key: id_ for key in changed if key not in ids and (id_ := self.ids.get(key))}
        new = {key: id_ for key, id_ in ids.items() if self.ids.get(key) is None}
        # An id may go and come back, under a new key, within one update.
        keys: dict[str, int | None] = dict.fromkeys(gone.values())
        keys.update((id_, key) for key, id_ in new.items())
        return Vocabulary(self.keys.updated(keys), self.ids.updated(dict.fromkeys(gone) | new))

    def known(self, ids: Iterable[str]) -> Array:
        """The distinct keys of those ids that have one."""
        return as_keys(list({key for id_ in ids if (key := self.keys.get(id_)) is not None}))
