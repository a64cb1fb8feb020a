"""Datasets, their settings, and tokens for their users."""

import time
from typing import Annotated, Any

from fastapi import Query, Response

from heatlink import times
from heatlink.api.call import Call
from heatlink.api.routing import Name, new_router
from heatlink.datasets import browse, edits
from heatlink.schemas.common import Fresh, Paging
from heatlink.schemas.datasets import (
    Dataset,
    DatasetPage,
    DatasetPatch,
    Degrees,
    Token,
    TokenRequest,
)
from heatlink.store import datasets

router = new_router("Datasets", "/v1/datasets")
_DATASET: dict[str, Any] = {"response_model": Dataset, "response_model_exclude_unset": True}


@router.get("", response_model=DatasetPage)
async def list_datasets(call: Call, paging: Annotated[Paging, Query()]) -> Any:
    """Every dataset, by name."""
    rows = sorted(await call.service.read(datasets.living), key=lambda row: row.name)
    rows = [row for row in rows if row.name > (paging.cursor or "")]
    page = [
        {"name": r.name, "links": r.link_count, "version": r.version} for r in rows[: paging.limit]
    ]
    return {"datasets": page, "next": page[-1]["name"] if len(rows) > len(page) else None}


@router.get("/{dataset}", **_DATASET)
async def get_dataset(call: Call, dataset: Name, fresh: Annotated[Fresh, Query()]) -> Any:
    """Its counts and defaults, and why the defaults were chosen."""
    return browse.summary(dataset, await call.state_of(dataset, fresh.min_version))


@router.put("/{dataset}", responses={201: {"model": Dataset}}, **_DATASET)
async def create_dataset(call: Call, dataset: Name, response: Response) -> Any:
    """Create the dataset, unless it exists."""
    if await call.service.blocking.run(lambda: call.service.registry.create(dataset)):
        response.status_code = 201
    return await get_dataset(call, dataset, Fresh())


@router.patch("/{dataset}", **_DATASET)
async def update_dataset(call: Call, dataset: Name, patch: DatasetPatch) -> Any:
    """Change its settings. Those left out stay."""
    await call.service.writer.run(await call.dataset(dataset), lambda e: edits.configure(e, patch))
    return await get_dataset(call, dataset, Fresh())


@router.delete("/{dataset}", status_code=204)
async def delete_dataset(call: Call, dataset: Name) -> None:
    """Delete it, with its links, items, jobs and tokens."""
    await call.service.blocking.run(lambda: call.service.registry.delete(dataset))


@router.get("/{dataset}/degrees", response_model=Degrees)
async def get_degrees(call: Call, dataset: Name, fresh: Annotated[Fresh, Query()]) -> Any:
    """How many users and items have 1, 2 to 3, 4 to 7, … links."""
    state = await call.state_of(dataset, fresh.min_version)
    return await call.compute(lambda: browse.degrees(state))


@router.post("/{dataset}/tokens", response_model=Token)
async def create_token(call: Call, dataset: Name, wanted: TokenRequest) -> Any:
    """A short-lived token with which a browser reaches one user's lists and links."""
    expires = round(time.time()) + wanted.expires_in
    token = call.access.issue(await call.dataset(dataset), wanted.user, expires)
    return {"token": token, "expires_at": times.from_micros(expires * times.SECOND)}
