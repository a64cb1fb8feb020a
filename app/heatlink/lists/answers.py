"""Lists in the caller's terms: ids, titles and reasons."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from heatlink.arrays import Array
from heatlink.lists import pipeline
from heatlink.lists.arranging import Origin
from heatlink.lists.plan import Plan
from heatlink.scoring.explain import REASONS, reasons
from heatlink.scoring.query import UNLIMITED
from heatlink.scoring.top import NO_ITEM, Lists, Queries

Entries = list[dict[str, Any]]


def source_names(algorithm: str) -> list[tuple[str, str]]:
    """By origin: the `source` of an item with no score, and of one with a score."""
    scored = "own" if algorithm == "again" else "diffusion"
    return [("popular", scored), *_UNSCORED]


_UNSCORED = [(origin.name.lower(),) * 2 for origin in Origin if origin]


def answers(
    plan: Plan, queries: Queries, budget: int = UNLIMITED, names_hidden: bool = True
) -> Iterator[Entries]:
    """Each query's list. `names_hidden` says whether a reason may give a hidden item's title."""
    return described(plan, queries, pipeline.run(plan, queries, budget), budget, names_hidden)


def described(
    plan: Plan, queries: Queries, lists: Lists, budget: int = UNLIMITED, names_hidden: bool = True
) -> Iterator[Entries]:
    catalogue, scores_by_row = plan.state.items, lists.scores.tolist()
    names = source_names(plan.scorings[0]["algorithm"])
    unscored, scored = names[Origin.BY_SCORE]
    for row, [keys] in enumerate(lists.items.tolist()):
        if keys and keys[-1] == NO_ITEM:
            del keys[keys.index(NO_ITEM) :]
        [scores] = scores_by_row[row]
        ids, fields = catalogue.names.ids.get_each(keys), catalogue.details.get_each(keys)
        entries: Entries = [
            {
                "id": id_,
                "score": score or 0,
                "source": scored if score else unscored,
                "title": details and details.title,
            }
            for id_, score, details in zip(ids, scores, fields, strict=False)
        ]
        origins = () if lists.origins is None else lists.origins[row, 0].tolist()
        for place, origin in enumerate(origins):
            if origin:
                entries[place]["source"] = names[origin][0]
        if plan.options.explain and row not in lists.over_budget:
            heated = {
                k: e for k, e in zip(keys, entries, strict=True) if e["source"] == "diffusion"
            }
            found = reasons(
                plan.view, queries, plan.task, row, np.array([*heated], np.uint32), budget
            )
            because = _named(plan, *found, names_hidden)
            for entry in entries:
                entry["because"] = []
            for place, entry in enumerate(heated.values()):
                entry["because"] += filter(None, because[place * REASONS : (place + 1) * REASONS])
        if plan.options.with_attributes:
            for entry, details in zip(entries, map(catalogue.describe, keys), strict=True):
                entry["categories"] = details.categories or []
                entry["attributes"] = details.attributes or {}
        yield entries


def _named(plan: Plan, because: Array, shares: Array, names_hidden: bool) -> list[Any]:
    """The reasons of all the items in a row, with None where one has fewer than it might."""
    keys, catalogue = because.ravel().tolist(), plan.state.items
    ids, fields = catalogue.names.ids.get_each(keys), catalogue.details.get_each(keys)
    titles = [d.title if d and (names_hidden or not d.hidden) else None for d in fields]
    return [
        {"id": id_, "title": title, "share": share} if share else None
        for id_, title, share in zip(ids, titles, shares.ravel().tolist(), strict=True)
    ]
