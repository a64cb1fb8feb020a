"""Links, and the users who have them."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any

import numpy as np
from fastapi import Query
from sqlalchemy import Connection

from heatlink import times
from heatlink.api.access import Role
from heatlink.api.call import Call
from heatlink.api.direct import new_direct_router
from heatlink.api.routing import ItemId, Name, UserId, new_router, open_to
from heatlink.datasets import browse, edits
from heatlink.datasets.live import LiveDataset
from heatlink.errors import Forbidden, Invalid
from heatlink.graph.kinds import BLOCK, PLAIN, Kinds
from heatlink.graph.links import WEIGHT_UNIT
from heatlink.schemas.common import KeyPaging, Search, Versioned
from heatlink.schemas.datasets import (
    Added,
    LinkDeletion,
    LinkPage,
    Merge,
    NewLinks,
    Removed,
    UserPage,
)
from heatlink.store import datasets, links

router, adding = new_router("Links"), new_direct_router("Links")

CLOCK_SKEW = 300 * times.SECOND
CONVERSIONS_PER_TURN = 100  # of the event loop


@adding.post("/links", response_model=Added)
@open_to(Role.USER)
async def add_links(call: Call, dataset: Name, body: NewLinks) -> Any:
    """Add links, all or none. They count for every user as soon as this answers."""
    live = await call.dataset(dataset, *{link.user for link in body.links})
    now = times.now()
    rows = [
        edits.Event(
            link.user,
            link.item,
            times.to_micros(link.timestamp) if link.timestamp else now,
            link.kind,
            link.weight,
        )
        for link in body.links
    ]
    is_token = call.caller.role is Role.USER
    for position, (_, _, at, *_) in enumerate(rows):
        if is_token and at > now + CLOCK_SKEW:
            raise Forbidden("A user token cannot add a link with a timestamp in the future.")
        if at > now + times.MAX_AHEAD:
            raise Invalid(
                f"body.links[{position}].timestamp: {times.from_micros(at):%Y-%m-%d} is over a day "
                "in the future. Check its year and its unit, or leave it out to mean now."
            )
    call.allowances.charge_links(call.caller, len(rows))
    request = edits.VisibleOnly(rows) if is_token else rows
    added, version = await call.service.writer.add_links(live, request)
    for position, link in enumerate(body.links, 1):
        if link.via and link.kind != "block":
            state = await call.service.state(live)
            call.service.counter.convert(state, link.via, link.user, link.item)
            if position % CONVERSIONS_PER_TURN == 0:
                await asyncio.sleep(0)
    return {"added": added, "existing": len(rows) - added, "version": version}


@router.post("/links/delete", response_model=Removed)
@open_to(Role.USER)
async def delete_links(call: Call, dataset: Name, body: LinkDeletion) -> Any:
    """Delete the links given, all or none; or, in steps, every link last seen before a time."""
    if body.before is None:
        return await _delete(call, dataset, [(link.user, link.item) for link in body.links or ()])
    if call.caller.role is not Role.ADMIN:
        raise Forbidden("Deleting by time needs the admin key.")
    live, before = await call.dataset(dataset), times.to_micros(body.before)
    begin, total = partial(edits.begin_deleting_old_links, before=before), 0
    (user_keys, link_count), version = await call.service.writer.run(live, begin)
    for users in links.user_ranges(user_keys, link_count, edits.LINKS_PER_STEP):
        step = partial(edits.delete_old_links, user_keys=users, before=before)
        removed, version = await call.service.writer.run(live, step)
        total += removed
    return {"removed": total, "version": version}


@router.delete("/users/{user:id}/links/{item:id}", response_model=Removed)
@open_to(Role.USER)
async def delete_link(call: Call, dataset: Name, user: UserId, item: ItemId) -> Any:
    """Delete one link."""
    return await _delete(call, dataset, [(user, item)])


@router.get("/users/{user:id}/links", response_model=LinkPage)
@open_to(Role.USER)
async def list_links(
    call: Call, dataset: Name, user: UserId, paging: Annotated[KeyPaging, Query()]
) -> Any:
    """A user's links, in the order in which the items became known."""
    live = await call.dataset(dataset, user)
    if paging.min_version:
        await call.service.state(live, paging.min_version)
    return await _page(
        call,
        live,
        paging,
        lambda conn: links.page_of_user(conn, live.key, user, paging.after, paging.limit + 1),
    )


@router.get("/items/{item:id}/links", response_model=LinkPage)
async def list_item_links(
    call: Call, dataset: Name, item: ItemId, paging: Annotated[KeyPaging, Query()]
) -> Any:
    """An item's links, in the order in which the users became known."""
    state = await call.service.state(live := await call.dataset(dataset), paging.min_version)
    key = state.items.names.keys.get(item)

    def read(conn: Connection) -> Sequence[Any]:
        if key is None:
            return []
        holders = np.append(state.graph.items.of(key), state.marks.users_with(key, BLOCK))
        wanted = np.sort(holders[holders > paging.after])
        return links.page_of_item(conn, live.key, key, wanted, paging.limit + 1)

    return await _page(call, live, paging, read)


@router.get("/users", response_model=UserPage)
async def list_users(call: Call, dataset: Name, search: Annotated[Search, Query()]) -> Any:
    """Users, or those whose id contains `q`."""
    state = await call.state_of(dataset, search.min_version)
    users, cursor = await call.compute(lambda: browse.search_users(state, search))
    return {"users": users, "next": cursor}


@router.delete("/users/{user:id}", response_model=Removed)
async def delete_user(call: Call, dataset: Name, user: UserId) -> Any:
    """Delete a user's links, and erase the id."""
    live = await call.dataset(dataset)
    removed, version = await call.service.writer.run(live, lambda e: edits.delete_user(e, user))
    return {"removed": removed, "version": version}


@router.post("/users/{user:id}/merge", response_model=Versioned)
async def merge_user(call: Call, dataset: Name, user: UserId, merge: Merge) -> Any:
    """Move a visitor's links to the user as whom they have signed in."""
    live = await call.dataset(dataset)
    _, version = await call.service.writer.run(
        live, lambda e: edits.merge_users(e, user, merge.into)
    )
    return {"version": version}


async def _delete(call: Call, name: str, pairs: Sequence[tuple[str, str]]) -> Any:
    live = await call.dataset(name, *{user for user, _ in pairs})
    call.allowances.charge_links(call.caller, len(pairs))
    removed, version = await call.service.writer.run(live, lambda e: edits.delete_links(e, pairs))
    return {"removed": removed, "version": version}


async def _page(
    call: Call, live: LiveDataset, paging: KeyPaging, read: Callable[[Connection], Sequence[Any]]
) -> Any:
    """`read` gives one row more than the page holds, if there is one."""
    row, rows = await call.service.read(lambda conn: (datasets.get(conn, live.key), read(conn)))
    kinds, is_token = Kinds(row.settings["kinds"]), call.caller.role is Role.USER
    page = [
        {"user": user, "item": item, "title": None if hidden and is_token else title}
        | {"first_at": times.from_micros(first), "last_at": times.from_micros(last)}
        | {"kind": kinds.kind_of(mask or PLAIN), "count": count or 1}
        | {"weight": weight / WEIGHT_UNIT if weight else None}
        for _, user, item, title, hidden, first, last, mask, weight, _, count in rows
    ]
    cursor = str(rows[-2][0]) if len(rows) > paging.limit else None
    return {"links": page[: paging.limit], "next": cursor}
