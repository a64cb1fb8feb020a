"""Looking at a dataset: its summary, its degrees, and searches of its users and items."""

from collections.abc import Callable
from itertools import chain, islice
from typing import Any

import numpy as np

from heatlink.arrays import Array
from heatlink.datasets.state import State
from heatlink.datasets.vocabulary import Vocabulary
from heatlink.schemas.common import Search

Page = tuple[list[dict[str, Any]], str | None]


def summary(name: str, state: State) -> dict[str, Any]:
    counts = {"users": state.users.ids.size, "items": state.items.names.ids.size}
    return {
        "name": name,
        **counts,
        "links": state.link_count,
        "version": state.version,
        **state.settings,
    }


def item(state: State, key: int) -> dict[str, Any]:
    details = state.items.describe(key)
    return {
        "id": state.items.names.ids[key],
        "title": details.title,
        "categories": details.categories or [],
        "hidden": bool(details.hidden),
        "attributes": details.attributes or {},
        "degree": int(state.graph.items.degrees[key]),
    }


def search_items(state: State, search: Search) -> Page:
    catalogue = state.items
    size = len(catalogue.visible)
    keys, cursor = _search(catalogue.names, size, search, lambda key: catalogue.describe(key).title)
    return [item(state, key) for key in keys], cursor


def search_users(state: State, search: Search) -> Page:
    degrees = state.graph.users.degrees
    keys, cursor = _search(state.users, len(degrees), search, lambda key: None)
    return [{"id": state.users.ids[key], "degree": int(degrees[key])} for key in keys], cursor


def degrees(state: State) -> dict[str, Any]:
    return {"users": _bins(state.graph.users.degrees), "items": _bins(state.graph.items.degrees)}


def _bins(degrees: Array) -> list[dict[str, int]]:
    counts = np.bincount(np.log2(degrees[degrees > 0]).astype(int)).tolist()
    return [{"degree": 1 << power, "count": count} for power, count in enumerate(counts)]


def _search(
    names: Vocabulary, size: int, search: Search, title_of: Callable[[int], str | None]
) -> tuple[list[int], str | None]:
    """An exact id first, then matches by key. The cursor is the key at which to go on."""
    text, exact = search.q.casefold(), names.keys.get(search.q)
    found = (
        key
        for key in range(max(search.after, 0), size)
        if (id_ := names.ids.get(key)) is not None
        and (text in id_.casefold() or text in (title_of(key) or "").casefold())
        and key != exact
    )
    first = [exact] if exact is not None and search.cursor is None else []
    keys = list(islice(chain(first, found), search.limit + 1))
    return keys[: search.limit], str(keys[-1]) if len(keys) > search.limit else None
