"""Lists in the caller's terms: ids, titles and reasons."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from heatlink.arrays import Array
from heatlink.lists import pipeline
from heatlink.lists.plan import Plan
from heatlink.scoring.explain import REASONS, reasons
from heatlink.scoring.query import UNLIMITED
from heatlink.scoring.top import NO_ITEM, Queries

Entries = list[dict[str, Any]]


def answers(
    plan: Plan, queries: Queries, budget: int = UNLIMITED, names_hidden: bool = True
) -> Iterator[Entries]:
    """Each query's list. `names_hidden` says whether a reason may give a hidden item's title."""
    lists, catalogue = pipeline.run(plan, queries, budget), plan.state.items
    scores_by_row = lists.scores.tolist()
    for row, [keys] in enumerate(lists.items.tolist()):
        if keys and keys[-1] == NO_ITEM:
            del keys[keys.index(NO_ITEM) :]
        [scores] = scores_by_row[row]
        ids, described = catalogue.names.ids.get_each(keys), catalogue.details.get_each(keys)
        entries: Entries = [
            {
                "id": id_,
                "score": score or 0,
                "source": "diffusion" if score else "popular",
                "title": details and details.title,
            }
            for id_, score, details in zip(ids, scores, described, strict=False)
        ]
        for entry in entries[: lists.related_until]:
            entry["source"] = "diffusion" if entry["score"] else "related"
        if plan.options.explain:
            found = np.array(keys[: len(scores) - scores.count(0)], np.uint32)
            because = _named(
                plan, *reasons(plan.view, queries, plan.task, row, found, budget), names_hidden
            )
            for place, entry in enumerate(entries):
                entry["because"] = [*filter(None, because[place * REASONS : (place + 1) * REASONS])]
        if plan.options.with_attributes:
            for entry, details in zip(entries, map(catalogue.describe, keys), strict=True):
                entry["categories"] = details.categories or []
                entry["attributes"] = details.attributes or {}
        yield entries


def _named(plan: Plan, because: Array, shares: Array, names_hidden: bool) -> list[Any]:
    """The reasons of all the items in a row, with None where one has fewer than it might."""
    keys, catalogue = because.ravel().tolist(), plan.state.items
    ids, described = catalogue.names.ids.get_each(keys), catalogue.details.get_each(keys)
    titles = [d.title if d and (names_hidden or not d.hidden) else None for d in described]
    return [
        {"id": id_, "title": title, "share": share} if share else None
        for id_, title, share in zip(ids, titles, shares.ravel().tolist(), strict=True)
    ]
