"""An entry of the change log, and how it is stored.

An entry is one line of JSON, which maps the names of some arrays to their lengths, and then those
arrays as little-endian int64. A name that is absent stands for its default, so entries can gain
fields with no migration.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import orjson

from heatlink.arrays import Array
from heatlink.graph.links import NO_LINKS, Links

LINK_FIELDS = ("pairs", "last_at")
"""All that a dataset in memory knows of a link."""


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

    def encoded(self) -> bytes:
        arrays: dict[str, Array] = {}
        for name, value in self._asdict().items():
            if len(value) and isinstance(value, Links):
                arrays |= {f"{name}.{field}": getattr(value, field) for field in LINK_FIELDS}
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
