"""Containers with one writer, whose readers keep the version they started with, without locks."""

import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from heatlink.arrays import Array

MAX_SPARES = 3
MAX_EDITS_BEHIND = 256
# A dict holds the GIL while it grows, for a tenth of a second at two million keys.
SHARDS = 31

type _Shards[K, V] = tuple[dict[K, V], ...]


@dataclass(slots=True)
class _Buffer:
    values: Array
    lease: weakref.ref[Array]
    behind: list[Array] = field(default_factory=list)


class VersionedArray:
    """An array whose edits cost in proportion to the rows they touch.

    An edit goes to a buffer that no reader holds, after copying into it the rows that it missed.
    """

    def __init__(self, values: Array) -> None:
        self._spares: list[_Buffer] = []
        self._lend(values, len(values))

    def edit(self, size: int, rows: Array) -> Array:
        """Start the next version, grown to `size` with zeros. Only `rows` may be written."""
        before = self.current
        values = self._reuse(size)
        if values is None:
            values = np.zeros((size + size // 4 + 16, *before.shape[1:]), before.dtype)
            values[: len(before)] = before
        self._spares.append(self._buffer)
        self._spares = [s for s in self._spares[-MAX_SPARES:] if len(s.behind) < MAX_EDITS_BEHIND]
        for spare in self._spares:
            spare.behind.append(rows)
        return self._lend(values, size)

    def _reuse(self, size: int) -> Array | None:
        for position in reversed(range(len(self._spares))):
            spare = self._spares[position]
            if spare.lease() is None:
                del self._spares[position]
                if len(spare.values) >= size:
                    for rows in spare.behind:
                        spare.values[rows] = self.current[rows]
                    return spare.values
        return None

    def _lend(self, values: Array, size: int) -> Array:
        # Through a memoryview, every slice of `current` keeps it alive, and so keeps the lease.
        self.current = np.asarray(values[:size].data)
        self._buffer = _Buffer(values, weakref.ref(self.current))
        return self.current


class VersionedDict[K, V]:
    """One version of a mapping. All versions share its dicts; older ones remember what changed."""

    __slots__ = ("_next", "_shards", "_undo", "size")

    def __init__(self, pairs: Iterable[tuple[K, V]] = (), shards: _Shards[K, V] = ()) -> None:
        self._shards = shards = shards or tuple({} for _ in range(SHARDS))
        for key, value in pairs:
            shards[hash(key) % SHARDS][key] = value
        self._undo: dict[K, V | None] = {}
        self._next: VersionedDict[K, V] | None = None
        self.size = sum(map(len, shards))

    def get(self, key: K) -> V | None:
        # The shared dict is read first, because `updated` changes it last.
        value = self._shards[hash(key) % SHARDS].get(key)
        version = self
        while version._next is not None:
            if key in version._undo:
                return version._undo[key]
            version = version._next
        return value

    def get_each(self, keys: Sequence[K]) -> list[V | None]:
        if not self.size:
            return [None] * len(keys)
        values = [self._shards[hash(key) % SHARDS].get(key) for key in keys]
        return values if self._next is None else list(map(self.get, keys))

    def __getitem__(self, key: K) -> V:
        value = self.get(key)
        if value is None:
            raise KeyError(key)
        return value

    def updated(self, changes: Mapping[K, V | None]) -> VersionedDict[K, V]:
        """The next version, in which a key mapped to None is gone. Call it on the newest only."""
        if not changes:
            return self
        self._undo = dict(zip(changes, self.get_each([*changes]), strict=True))
        self._next = successor = VersionedDict(shards=self._shards)
        for key, value in changes.items():
            shard = self._shards[hash(key) % SHARDS]
            if value is None:
                shard.pop(key, None)
            else:
                shard[key] = value
        successor.size = sum(map(len, self._shards))
        return successor
