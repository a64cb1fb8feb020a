"""Lists for a user, a basket, a batch of users, an item, or everybody."""

import io
from collections.abc import Callable, Iterable
from itertools import takewhile
from typing import Annotated, Any

import orjson
from fastapi import Query, Response

from heatlink.api.access import Caller, Role
from heatlink.api.call import Call
from heatlink.api.files import chunked_response
from heatlink.api.routing import ItemId, Name, UserId, json_response, new_router, open_to
from heatlink.datasets.recommender import BASKET_SCORING, Recommender
from heatlink.datasets.state import State
from heatlink.diffusion.chain import OverBudget
from heatlink.diffusion.walk import UNLIMITED
from heatlink.errors import TooLarge
from heatlink.schemas.recommendations import (
    Basket,
    Batch,
    BatchResults,
    Options,
    PopularOptions,
    Recommendations,
)

router = new_router("Recommendations")
Work = Callable[[State, int], dict[str, Any]]
MAX_BATCH_BYTES = 64 << 20


@router.get("/users/{user:id}/recommendations", response_model=Recommendations)
@open_to(Role.USER)
async def recommend(
    call: Call, dataset: Name, user: UserId, options: Annotated[Options, Query()]
) -> Response:
    """A user's top items, from every link so far. An unknown user gets popular items."""
    return await _answer(call, dataset, user, options, list_for_user(call.caller, user, options))


@router.post("/recommendations", response_model=Recommendations)
@open_to(Role.READ, Role.USER)
async def recommend_for_basket(call: Call, dataset: Name, basket: Basket) -> Response:
    """Top items for a basket or a visit, or for a user named in the body. Stores nothing."""
    if basket.items is None:
        work = list_for_user(call.caller, basket.user, basket)
    else:
        work = _list_for_items(call.caller, basket.items, basket.user, basket)
    return await _answer(call, dataset, basket.user, basket, work)


@router.post("/recommendations/batch", response_model=BatchResults)
@open_to(Role.READ)
async def recommend_batch(call: Call, dataset: Name, batch: Batch) -> Response:
    """Many users' lists, all from one version."""

    def work(state: State, budget: int) -> Response:
        if budget != UNLIMITED:
            raise OverBudget
        users = takewhile(lambda _: not call.has_hung_up(), batch.users)
        return chunked_response(_batch_answer(Recommender(state, batch), users), "json", {})

    return await call.query(await call.dataset(dataset), batch.min_version, work)


@router.get("/items/{item:id}/similar", response_model=Recommendations)
@open_to(Role.USER)
async def similar_items(
    call: Call, dataset: Name, item: ItemId, options: Annotated[Options, Query()]
) -> Response:
    """The items that this one's users also have. The default is `bhc` at λ = 0.25."""
    return await _answer(
        call, dataset, None, options, _list_for_items(call.caller, [item], None, options)
    )


@router.get("/popular", response_model=Recommendations)
@open_to(Role.USER)
async def popular_items(
    call: Call, dataset: Name, listing: Annotated[PopularOptions, Query()]
) -> Response:
    """Items by their recent links, then by degree."""
    options = Options.model_construct(**dict(listing), algorithm="popular")
    return await _answer(call, dataset, None, options, list_for_user(call.caller, None, options))


def list_for_user(caller: Caller, user: str | None, options: Options) -> Work:
    def work(state: State, budget: int) -> dict[str, Any]:
        lists = Recommender(state, options, names_hidden=caller.role is not Role.USER)
        return {"items": lists.for_user(user, budget), **lists.stated}

    return work


def _list_for_items(caller: Caller, items: list[str], user: str | None, options: Options) -> Work:
    def work(state: State, budget: int) -> dict[str, Any]:
        lists = Recommender(state, options, BASKET_SCORING, caller.role is not Role.USER)
        return {"items": lists.for_items(items, user, budget), **lists.stated}

    return work


def _batch_answer(lists: Recommender, users: Iterable[str]) -> io.BytesIO:
    """Encoded user by user, since the encoder holds the GIL."""
    body = io.BytesIO()
    body.write(orjson.dumps({**lists.stated, "results": []}).removesuffix(b"]}"))
    for position, user in enumerate(users):
        body.write(b"," if position else b"")
        body.write(orjson.dumps({"user": user, "items": lists.for_user(user)}))
        if body.tell() > MAX_BATCH_BYTES:
            raise TooLarge(
                f"The answer would be over {MAX_BATCH_BYTES >> 20} MB. Split the batch, lower the "
                "limit, or drop with_attributes."
            )
    body.write(b"]}")
    return body


async def _answer(
    call: Call, name: str, user: str | None, options: Options, work: Work
) -> Response:
    live = await call.dataset(name, user)
    return json_response(await call.query(live, options.min_version, work))
