"""Which items a list may hold, and how their scores are boosted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array
from heatlink.datasets.catalogue import Catalogue
from heatlink.datasets.columns import passing
from heatlink.datasets.journal import Follower
from heatlink.datasets.state import State
from heatlink.graph.adjacency import NO_KEYS
from heatlink.graph.versioned import VersionedArray
from heatlink.schemas.rules import Boost, Condition, Rules
from heatlink.scoring.query import UNLIMITED, Eligible, new_stamp

MAX_KEPT = 64  # sets of rules for one version
MAX_PATCHED = 4096
BOOST_RANGE = 1e-6, 1e6  # of all an item's boosts together


class _Kept(NamedTuple):
    eligible: Eligible
    stamped_at: int
    made_at: int
    """Both are revisions of the catalogue."""


def eligible_for(
    state: State, rules: Rules, exclude: Sequence[str] = (), budget: int = UNLIMITED
) -> Eligible:
    """`exclude` is apart from the rules, since it differs from request to request."""
    kept: _Kept | None = state.masks.get(rules)
    if kept is None or kept.made_at != state.items.journal.revision:
        if len(state.masks) >= MAX_KEPT:
            state.masks.clear()
        kept = state.masks[rules] = _made(state, rules, kept, budget)
    if exclude:
        return kept.eligible._replace(excluded=state.items.names.known(exclude))
    return kept.eligible


def _made(state: State, rules: Rules, former: _Kept | None, budget: int) -> _Kept:
    """With the `former` stamp if few items have changed, so that kernels redo only those."""
    catalogue, journal = state.items, state.items.journal
    mask = catalogue.followed(_Mask, rules.choices, budget) if rules.choices else catalogue.visible
    if rules.only is not None:
        is_named = np.zeros(len(mask), bool)
        is_named[catalogue.names.known(rules.only)] = True
        mask = mask & is_named
    if rules.min_degree:
        mask = mask & (state.graph.items.degrees >= rules.min_degree)
    eligible = Eligible(mask, new_stamp(), NO_KEYS)
    if rules.boosts:
        eligible = eligible._replace(boosts=catalogue.followed(_Boosts, rules.boosts, budget))
    patched = former and journal.since(former.stamped_at)
    if former is None or patched is None or len(patched) > MAX_PATCHED:
        return _Kept(eligible, journal.revision, journal.revision)
    eligible = eligible._replace(stamp=former.eligible.stamp, patched=patched)
    return _Kept(eligible, former.stamped_at, journal.revision)


class _ByItem(Follower):
    cost = 100
    _values: VersionedArray

    def _with(self, catalogue: Catalogue, keys: Array, values: Array) -> Array:
        size = len(catalogue.visible)
        edited = self._values.edit(max(size, len(self._values.current)), keys)
        edited[keys] = values
        return edited[:size]


class _Mask(_ByItem):
    def __init__(self, choices: tuple[tuple[Condition, ...], ...]) -> None:
        self._choices, self._values = choices, VersionedArray(np.zeros(0, bool))

    def follow(self, catalogue: Catalogue, keys: Array, budget: int) -> Array:
        passes = catalogue.visible[keys]
        for choice in self._choices:
            passes &= passing(catalogue, choice, keys, budget)
        return self._with(catalogue, keys, passes)


class _Boosts(_ByItem):
    def __init__(self, boosts: tuple[Boost, ...]) -> None:
        self._boosts, self._values = boosts, VersionedArray(np.zeros(0, np.float32))

    def follow(self, catalogue: Catalogue, keys: Array, budget: int) -> Array:
        factors = np.ones(len(keys))
        for condition, factor in self._boosts:
            factors[passing(catalogue, [condition], keys, budget)] *= factor
        return self._with(catalogue, keys, factors.clip(*BOOST_RANGE))
