"""An entry of the change log, and how it is stored.

An entry is one line of JSON, which maps the names of some arrays to their lengths, and then those
arrays as little-endian int64. A name that is absent stands for its default, so entries can gain
fields with no migration.
"""

from typing import Any, NamedTuple

import numpy as np
import orjson

from heatlink.arrays import Array
from heatlink.graph.links import NO_LINKS, Links

KEPT_TRAITS = ("kinds", "weight", "count")
"""With its pair and its last time, all that a dataset in memory knows of a link."""


class Change(NamedTuple):
    """What really changed, in the order in which it applies."""

    removed: Links = NO_LINKS
    added: Links = NO_LINKS
    replaced: Links = NO_LINKS
    replacing: Links = NO_LINKS
    """Links that stay but whose fields changed, as they were and as they are."""
    users: Array = NO_LINKS.pairs
    """Keys whose row in `users` was made or deleted."""
    items: Array = NO_LINKS.pairs
    """Keys whose row in `items` was made, changed or deleted."""

    def of_the_graph(self) -> Change:
        """Without blocks. A link that becomes one is removed, and only a deletion ends one."""
        if not any("kinds" in links.traits for links in (self.removed, self.added, self.replacing)):
            return self
        is_block = self.replacing.are_blocks
        removed = Links.joined([self.removed, self.replaced[is_block]]).conducting
        stay = self.replaced[~is_block], self.replacing[~is_block]
        return Change(removed, self.added.conducting, *stay, self.users, self.items)

    def encoded(self) -> bytes:
        arrays: dict[str, Array] = {}
        for name, value in self._asdict().items():
            if len(value) and isinstance(value, Links):
                kept = ["pairs", "last_at", *(t for t in KEPT_TRAITS if t in value.traits)]
                arrays |= {f"{name}.{field}": value.column(field) for field in kept}
            elif len(value):
                arrays[name] = value
        head = orjson.dumps({name: len(array) for name, array in arrays.items()})
        return b"".join([head, b"\n", *(np.asarray(a, "<i8").tobytes() for a in arrays.values())])

    @classmethod
    def decoded(cls, entry: bytes) -> Change:
        head, _, body = entry.partition(b"\n")
        values, fields = np.frombuffer(body, "<i8"), dict[str, Any]()
        for path, length in orjson.loads(head).items():
            name, _, field = path.partition(".")
            array, values = values[:length], values[length:]
            fields[name] = fields.get(name, {}) | {field: array} if field else array
        links = {name: Links.of(**value) for name, value in fields.items() if type(value) is dict}
        fields.update(links)
        return cls(**fields)
