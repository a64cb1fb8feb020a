"""What each kind of write does inside its transaction."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from heatlink.arrays import Array
from heatlink.datasets.live import LiveDataset
from heatlink.datasets.receipts import Signer
from heatlink.datasets.state import NEW_SETTINGS
from heatlink.errors import Conflict, Forbidden, Invalid
from heatlink.graph.kinds import BITS, BLOCK, BUILT_IN, Kinds
from heatlink.graph.links import Links, as_weights, paired
from heatlink.schemas.datasets import MAX_ATTRIBUTES_BYTES, DatasetPatch, ItemFields, Kind
from heatlink.store import events, ids, links, overrides, tallies
from heatlink.store.log import Edit
from heatlink.store.tables import items, users
from heatlink.times import NO_TIME


class Event(NamedTuple):
    user: str
    item: str
    at: int
    kind: str | None = None
    weight: float | None = None


LinkRequest = Sequence[Event]

LINKS_PER_STEP = 10_000


def add_links(edit: Edit, requests: Sequence[LinkRequest]) -> list[int]:
    """Returns how many links each request was the first to add."""
    first_new_user = edit.user_keys
    given = [link for request in requests for link in request]
    user_keys = ids.ensure_keys(edit, users, [link[0] for link in given])
    item_keys = ids.ensure_keys(edit, items, [link[1] for link in given])
    moments = np.array([link[2] for link in given], np.int64)
    batch = Links.of(_paired(given, user_keys, item_keys), moments, **_traits(edit, given))
    new, pairs = set(links.add(edit, batch, first_new_user).tolist()), batch.pairs.tolist()
    counts, start = [], 0
    for request in requests:
        before = len(new)
        new.difference_update(pairs[start : start + len(request)])
        counts.append(before - len(new))
        start += len(request)
    return counts


def _traits(edit: Edit, given: LinkRequest) -> dict[str, Any]:
    traits = {}
    if any(event.kind for event in given):
        kinds = Kinds(edit.settings["kinds"])
        traits["kinds"] = np.array([kinds.mask_of(event.kind) for event in given])
    if any(event.weight for event in given):
        traits["weight"] = as_weights([event.weight for event in given])
    return traits


class VisibleOnly(list[Event]):
    """A request whose items must already exist, and not be hidden."""


def add_permitted_links(edit: Edit, requests: Sequence[LinkRequest]) -> list[int | Forbidden]:
    """`add_links`, where a request that is refused gets its error, and the others go through."""
    wanted = {
        link[1] for request in requests if isinstance(request, VisibleOnly) for link in request
    }
    closed = wanted - ids.visible_items(edit, wanted) if wanted else wanted
    refusals = [_refusal(request, closed) for request in requests]
    permitted = [() if no else request for request, no in zip(requests, refusals, strict=True)]
    return [no or added for no, added in zip(refusals, add_links(edit, permitted), strict=True)]


def _refusal(request: LinkRequest, closed: set[str]) -> Forbidden | None:
    for _, item, *_ in request if isinstance(request, VisibleOnly) else ():
        if item in closed:
            return Forbidden(
                f"A user token may link only to items that exist and are not hidden, and '{item}' "
                "is not one. Have the backend add it with a POST to the dataset's /items."
            )
    return None


def delete_links(edit: Edit, pairs: Sequence[tuple[str, str]]) -> int:
    overrides.note(edit, "link_deleted", pairs)
    user_keys = ids.find_keys(edit, users, {user for user, _ in pairs})
    item_keys = ids.find_keys(edit, items, {item for _, item in pairs})
    known = [(user, item) for user, item in pairs if user in user_keys and item in item_keys]
    return links.remove(edit, links.find(edit, _paired(known, user_keys, item_keys)))


def _paired(given: Sequence[Any], user_keys: dict[str, int], item_keys: dict[str, int]) -> Array:
    return paired([user_keys[link[0]] for link in given], [item_keys[link[1]] for link in given])


def begin_deleting_old_links(edit: Edit, before: int) -> tuple[int, int]:
    """Returns the numbers of user keys and of links, from which to plan the steps."""
    overrides.note(edit, "old_links_deleted", [("", str(before))])
    return edit.user_keys, edit.link_count


def delete_old_links(edit: Edit, user_keys: range, before: int) -> int:
    stored = links.of_users(edit, user_keys)
    return links.remove(edit, stored[(stored.last_at != NO_TIME) & (stored.last_at < before)])


def delete_user(edit: Edit, user: str) -> int:
    overrides.note(edit, "user_deleted", [(user, "")])
    tallies.erase(edit, Signer(edit.settings["secret"]).person(user))
    key = ids.find_keys(edit, users, [user]).get(user)
    return 0 if key is None else links.remove(edit, links.of_users(edit, range(key, key + 1)))


def delete_item(edit: Edit, dataset: LiveDataset, item: str) -> tuple[int, bool]:
    """Remove a step's worth of links; with the last, the item. Returns (removed, finished)."""
    overrides.note(edit, "item_deleted", [(item, "")])
    state = dataset.current()  # final, since this transaction holds the dataset's lock
    key = state.items.names.keys.get(item)
    if key is None:
        return 0, True
    holders = state.graph.items.of(key)
    if len(holders) <= LINKS_PER_STEP:
        holders = np.append(holders, state.marks.users_with(key, BLOCK))
    pairs = paired(holders[:LINKS_PER_STEP], key)
    removed = links.remove(edit, links.find(edit, pairs))
    if finished := len(holders) <= LINKS_PER_STEP:
        ids.delete_item(edit, key)
    return removed, finished


def merge_users(edit: Edit, visitor: str, into: str) -> None:
    if visitor == into:
        return
    overrides.note(edit, "user_merged", [(visitor, into)])
    if (key := ids.find_keys(edit, users, [visitor]).get(visitor)) is not None:
        moved = links.of_users(edit, range(key, key + 1))
        inner = events.of_links(edit, moved)
        links.remove(edit, moved)
        owner = ids.ensure_keys(edit, users, [into])[into]
        moved, inner = (replace(each, pairs=paired(owner, each.items)) for each in (moved, inner))
        links.add(edit, moved, inner=inner)


def update_items(edit: Edit, updates: Sequence[ItemFields]) -> None:
    given = [
        (update.id, {name: getattr(update, name) for name in update.model_fields_set - {"id"}})
        for update in updates
    ]
    for id_ in ids.describe_items(edit, given).oversized:
        raise Invalid(
            f"With those that it has, the attributes of '{id_}' would take over "
            f"{MAX_ATTRIBUTES_BYTES:,} bytes as JSON. Clear some, by setting them to null."
        )
    changed = ((id_, path) for id_, fields in given for path in overrides.paths_of(fields))
    created = ((id_, overrides.CREATED) for id_ in edit.created["items"].values())
    overrides.note(edit, "item_updated", chain(changed, created))


def configure(edit: Edit, patch: DatasetPatch) -> None:
    settings = edit.settings | patch.model_dump(
        include={"auto_tune", "recent_days"}, exclude_none=True
    )
    if patch.kinds:
        settings["kinds"] = _declared(edit, patch.kinds)
    if patch.similar_defaults is not None:
        scoring, usual = patch.similar_defaults, NEW_SETTINGS["similar_defaults"]
        settings["similar_defaults"] = scoring.resolved if scoring.given else usual
    if patch.defaults is not None:
        settings |= {"defaults": patch.defaults.resolved, "auto_tune": False, "tuning": None}
    elif patch.auto_tune and not edit.settings["auto_tune"]:
        settings["tuning"] = None  # so that a tuning is due
    edit.configure(settings)


def _declared(edit: Edit, changes: dict[str, Kind | None]) -> dict[str, Any]:
    kinds = dict(edit.settings["kinds"])
    for name, kind in sorted(changes.items(), key=lambda change: change[1] is not None):
        if name in BUILT_IN:
            raise Invalid(f"The kind '{name}' is built in. Leave it out, or choose another name.")
        former = kinds.pop(name, None)
        if kind is not None:
            free = set(range(len(BUILT_IN), BITS)) - {other["bit"] for other in kinds.values()}
            if not free:
                raise Invalid(
                    f"A dataset may have {len(kinds)} kinds. Let similar events share one."
                )
            usual = former or {"bit": min(free), **kind.model_dump()}
            kinds[name] = usual | kind.model_dump(exclude_unset=True)
        elif former and links.any_has_kind(edit, 1 << former["bit"]):
            raise Conflict(f"Some links have the kind '{name}'. Delete them, or lower its weight.")
    return dict(sorted(kinds.items()))
