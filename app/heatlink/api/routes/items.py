"""The item catalogue."""

from typing import Annotated, Any

from fastapi import Query

from heatlink.api.call import Call
from heatlink.api.direct import new_direct_router
from heatlink.api.routing import ItemId, Name, new_router
from heatlink.datasets import browse, edits
from heatlink.errors import NotFound
from heatlink.schemas.common import Fresh, Search, Versioned
from heatlink.schemas.datasets import Item, ItemPage, ItemUpdates, Removed

router, updating = new_router("Items"), new_direct_router("Items")


@updating.post("/items", response_model=Versioned)
async def update_items(call: Call, dataset: Name, body: ItemUpdates) -> Any:
    """Create items or change their fields. A field left out keeps its value."""
    live = await call.dataset(dataset)
    return {"version": await call.service.writer.update_items(live, body)}


@router.get("/items", response_model=ItemPage)
async def list_items(call: Call, dataset: Name, search: Annotated[Search, Query()]) -> Any:
    """Items, or those whose id or title contains `q`."""
    state = await call.state_of(dataset, search.min_version)
    items, cursor = await call.compute(lambda: browse.search_items(state, search))
    return {"items": items, "next": cursor}


@router.get("/items/{item:id}", response_model=Item)
async def get_item(
    call: Call, dataset: Name, item: ItemId, fresh: Annotated[Fresh, Query()]
) -> Any:
    """An item's fields and degree."""
    state = await call.state_of(dataset, fresh.min_version)
    key = state.items.names.keys.get(item)
    if key is None:
        raise NotFound(f"There is no item '{item}'.")
    return browse.item(state, key)


@router.delete("/items/{item:id}", response_model=Removed)
async def delete_item(call: Call, dataset: Name, item: ItemId) -> Any:
    """Delete an item's links and its catalogue entry."""
    live, total, finished = await call.dataset(dataset), 0, False
    await call.service.state(live)  # loaded here, and not while other writes wait
    while not finished:
        (removed, finished), version = await call.service.writer.run(
            live, lambda edit: edits.delete_item(edit, live, item)
        )
        total += removed
    return {"removed": total, "version": version}
