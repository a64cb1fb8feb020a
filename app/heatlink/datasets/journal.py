"""Keeping things that are made from the catalogue up to date, at the cost of what has changed."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from heatlink.arrays import Array
from heatlink.graph.adjacency import NO_KEYS
from heatlink.scoring.query import UNLIMITED
from heatlink.scoring.top import OverBudget

if TYPE_CHECKING:
    from heatlink.datasets.catalogue import Catalogue

MIN_KEPT_CHANGES = 1 << 14
MAX_FOLLOWERS = 48  # of each class


class Journal(NamedTuple):
    """The keys of the items that have changed, in order. A revision counts all changes so far."""

    keys: Array = NO_KEYS
    first: int = 0
    """The revision before `keys[0]`."""
    revision: int = 0

    def since(self, revision: int) -> Array | None:
        """None if the journal does not reach back so far."""
        is_known = self.first <= revision <= self.revision
        return self.keys[revision - self.first : self.revision - self.first] if is_known else None

    def extended(self, changed: Array, size: int) -> Journal:
        """Call it on the newest only. It keeps at least as many changes as there are items."""
        keys, first, used = self.keys, self.first, self.revision - self.first
        if used + len(changed) > len(keys):
            kept = min(used, size + MIN_KEPT_CHANGES)
            keys = np.pad(keys[used - kept : used], (0, kept + len(changed) + MIN_KEPT_CHANGES))
            first, used = self.revision - kept, kept
        keys[used : used + len(changed)] = changed
        return Journal(keys, first, self.revision + len(changed))


class Follower(ABC):
    cost: int
    """For each item, in links that a walk visits in the same time."""

    @property
    def is_worn(self) -> bool:
        """Whether it has gathered so much waste that it should be made anew."""
        return False

    @abstractmethod
    def follow(self, catalogue: Catalogue, keys: Array, budget: int) -> Any:
        """Bring some items to the given version, and return a result that never changes.

        If it raises, it must be as it was.
        """


@dataclass(slots=True)
class _Slot:
    follower: Follower | None = None
    journal: Journal = field(default_factory=Journal)
    lock: threading.Lock = field(default_factory=threading.Lock)


class Followers:
    """Shared by all versions of a catalogue. Each is made on first use, and dropped when stale."""

    def __init__(self) -> None:
        self._slots: dict[object, dict[Hashable, _Slot]] = {}
        self._lock = threading.Lock()

    def result(
        self, catalogue: Catalogue, make: Callable[[Any], Follower], name: Hashable, budget: int
    ) -> Any:
        slot, size = self._slot(make, name), len(catalogue.visible)
        if not slot.lock.acquire(blocking=budget == UNLIMITED):
            raise OverBudget
        try:
            # A slow reader may want an older version, which differs in the same items.
            older, newer = sorted((slot.journal, catalogue.journal), key=lambda j: j.revision)
            follower, changed = slot.follower, newer.since(older.revision)
            if follower is None or changed is None or follower.is_worn:
                follower, changed = make(name), None
            if (size if changed is None else len(changed)) * follower.cost > budget:
                raise OverBudget
            if changed is None:
                keys = np.arange(size, dtype=np.uint32)
            else:
                keys = changed[changed < size]
                keys = np.unique(keys) if len(keys) > 1 else keys
            result = follower.follow(catalogue, keys, budget)
            slot.follower, slot.journal = follower, catalogue.journal
            return result
        finally:
            slot.lock.release()

    def _slot(self, make: object, name: Hashable) -> _Slot:
        with self._lock:
            slots = self._slots.setdefault(make, {})
            slots[name] = slot = slots.pop(name, None) or _Slot()  # the latest used come last
            if len(slots) > MAX_FOLLOWERS:
                del slots[next(iter(slots))]
            return slot
