"""What both dialects use to read and write many rows in one statement."""

from collections.abc import Iterable, Sequence
from typing import Any

import orjson

from heatlink.arrays import Array
from heatlink.graph.links import TRAITS, Links
from heatlink.times import NO_TIME

TIMES = ("first_at", "last_at")
"""These and a link's traits are named alike in the table and in `Links`."""
PAIR = "(CAST(user_key AS bigint) << 32) | item_key"


def as_links(pairs: Array, fields: Sequence[str], columns: Iterable[Array]) -> Links:
    return Links.of(pairs, **dict(zip(fields, columns, strict=True)))


def without_nulls(columns: Sequence[str]) -> list[str]:
    return [f"coalesce({column}, {TRAITS.get(column, NO_TIME)})" for column in columns]


def as_json(values: Sequence[Any] | dict[int, str]) -> str:
    return orjson.dumps(values, option=orjson.OPT_NON_STR_KEYS).decode()
