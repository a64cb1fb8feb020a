"""Which items a list may hold."""

from collections.abc import Iterator

import numpy as np

from heatlink.arrays import Array
from heatlink.datasets.state import State
from heatlink.graph.adjacency import NO_KEYS
from heatlink.schemas.recommendations import Filters
from heatlink.scoring.query import Eligible, new_stamp

MAX_KEPT = 32  # masks for one version


def eligible_for(state: State, filters: Filters) -> Eligible:
    if (kept := state.masks.get(filters.mask_key)) is None:
        if len(state.masks) >= MAX_KEPT:
            state.masks.clear()
        mask = state.items.visible
        for passing in _rules(state, filters):
            mask = mask & passing
        kept = state.masks[filters.mask_key] = Eligible(mask, new_stamp(), excluded=NO_KEYS)
    if filters.exclude:  # apart from the mask, since it differs from request to request
        return kept._replace(excluded=state.items.names.known(filters.exclude))
    return kept


def _rules(state: State, filters: Filters) -> Iterator[Array]:
    """For each filter that is set, a boolean array by item key: which items pass."""
    if filters.category:
        yield state.items.in_any(tuple(filters.category))
    if filters.only is not None:
        is_named = np.zeros(len(state.items.visible), bool)
        is_named[state.items.names.known(filters.only)] = True
        yield is_named
    if filters.min_degree:
        yield state.graph.items.degrees >= filters.min_degree
