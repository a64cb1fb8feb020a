"""Lists in the caller's terms: ids and options in, titled items out."""

from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

import numpy as np

from heatlink.arrays import Array
from heatlink.datasets.state import State
from heatlink.diffusion import chain
from heatlink.diffusion.chain import Ranking
from heatlink.diffusion.explain import REASONS
from heatlink.diffusion.family import formula_of
from heatlink.diffusion.layout import Candidates, new_stamp
from heatlink.diffusion.pages import diffuse_each
from heatlink.diffusion.walk import UNLIMITED
from heatlink.graph.adjacency import NO_KEYS
from heatlink.schemas.recommendations import Options
from heatlink.store.ids import Details

# A single source item is noisy, so similar items and baskets lean further towards popular items.
BASKET_SCORING = {"algorithm": "bhc", "lambda": 0.25}


class Recommender:
    """One set of options, prepared against one state, for any number of lists."""

    def __init__(
        self,
        state: State,
        options: Options,
        defaults: Mapping[str, Any] | None = None,
        names_hidden: bool = True,
    ):
        """`names_hidden` says whether an explanation may give a hidden item's title."""
        self._names_hidden = names_hidden
        self.state, self.options = state, options
        scoring = options.resolved if options.given else defaults or state.settings["defaults"]
        self.stated = {"algorithm": None, "lambda": None, **scoring, "version": state.version}
        """What an answer says besides its items."""
        self.formula = formula_of(scoring)
        self._listable = state.items.listable(options.category, options.only)
        self._stamp = state.stamp(tuple(options.category)) if options.only is None else new_stamp()
        self._excluded = state.items.names.known(options.exclude) if options.exclude else NO_KEYS

    def for_user(self, user: str | None, budget: int = UNLIMITED) -> list[dict[str, Any]]:
        links = self.state.links_of(user)
        return self._listed(links, links, budget)

    def for_items(self, items: list[str], user: str | None, budget: int) -> list[dict[str, Any]]:
        sources = self.state.items.names.known(items)
        return self._listed(sources, np.concatenate((sources, self.state.links_of(user))), budget)

    def rank_users(self, view: chain.View, users: Array) -> tuple[Array, Array, Array]:
        """The pages, as users × places: keys, scores, and which places are used."""
        options, formula = self.options, self.formula
        count, among = options.offset + options.limit, self._candidates(NO_KEYS)
        items, scores = diffuse_each(view, users, formula, among, count, options.include_linked)
        used = scores > 0
        for row in np.flatnonzero(~used[:, -1]).tolist():
            found, among = items[row, used[row]], self._candidates(view.graph.users.of(users[row]))
            keys = chain.with_popular(view, found, formula, among, count, options.fill)
            items[row, : len(keys)], used[row, : len(keys)] = keys, True
        page = slice(options.offset, None)
        return items[:, page], scores[:, page], used[:, page]

    def _title_of(self, details: Details | None) -> str | None:
        return details.title if details and (self._names_hidden or not details.hidden) else None

    def _candidates(self, linked: Array) -> Candidates:
        options, excluded = self.options, self._excluded
        if not options.include_linked:
            excluded = np.concatenate((linked, excluded)) if len(excluded) else linked
        return Candidates(self._listable, self._stamp, excluded, options.min_degree)

    def _rank(self, view: chain.View, sources: Array, linked: Array, budget: int) -> Ranking:
        """The page, as keys."""
        options, among = self.options, self._candidates(linked)
        count = options.offset + options.limit
        ranking = chain.rank(view, sources, self.formula, among, count, options.fill, budget)
        if options.offset:
            return Ranking(ranking.items[options.offset :], ranking.scores[options.offset :])
        return ranking

    def _listed(self, sources: Array, linked: Array, budget: int) -> list[dict[str, Any]]:
        options, view, catalogue = self.options, self.state.view(), self.state.items
        items, scores = self._rank(view, sources, linked, budget)
        keys = items.tolist()
        rows = zip_longest(
            catalogue.names.ids.get_each(keys), scores.tolist(), catalogue.details.get_each(keys)
        )
        listed: list[dict[str, Any]] = [
            {
                "id": id_,
                "score": score or 0,
                "source": "diffusion" if score else "popular",
                "title": details and details.title,
            }
            for id_, score, details in rows
        ]
        if options.explain:
            found = items[: len(scores)]
            because, shares = chain.reasons(view, sources, self.formula, found, budget)
            sources_named = because.ravel().tolist()
            named = zip(
                catalogue.names.ids.get_each(sources_named),
                catalogue.details.get_each(sources_named),
                shares.ravel().tolist(),
                strict=True,
            )
            reasons = [
                {"id": id_, "title": self._title_of(details), "share": share}
                for id_, details, share in named
            ]
            for place, entry in enumerate(listed):
                own = reasons[place * REASONS : (place + 1) * REASONS]
                entry["because"] = (
                    own if not own or own[-1]["share"] else [r for r in own if r["share"]]
                )
        if options.with_attributes:
            for key, entry in zip(keys, listed, strict=True):
                details = catalogue.describe(key)
                entry |= {
                    "categories": details.categories or [],
                    "attributes": details.attributes or {},
                }
        return listed
