"""Lists for a user, a basket, a batch of users, an item, or everybody."""

import io
from collections.abc import Awaitable
from typing import Annotated, Any

import orjson
from fastapi import Query, Response

from heatlink.api.access import Role
from heatlink.api.call import Call
from heatlink.api.direct import new_direct_router
from heatlink.api.files import chunked_response
from heatlink.api.routing import ItemId, Name, UserId, new_router, open_to
from heatlink.datasets.service import run_query
from heatlink.datasets.state import State
from heatlink.errors import TooLarge
from heatlink.lists import pipeline, sources
from heatlink.lists.answers import answers
from heatlink.lists.plan import Plan
from heatlink.schemas.recommendations import (
    Basket,
    Batch,
    BatchResults,
    Options,
    PopularOptions,
    Recommendations,
)
from heatlink.schemas.scoring import Algorithms
from heatlink.scoring.algorithms import ALGORITHMS
from heatlink.scoring.query import UNLIMITED

router, facts = new_direct_router("Recommendations"), new_router("Recommendations", "/v1")
MAX_BATCH_BYTES = 64 << 20


@router.get("/users/{user:id}/recommendations", response_model=Recommendations)
@open_to(Role.USER)
async def recommend(
    call: Call, dataset: Name, user: UserId, options: Annotated[Options, Query()]
) -> Any:
    """A user's top items, from every link so far. An unknown user gets popular items."""
    return await _one_list(call, dataset, options, user, None)


@router.post("/recommendations", response_model=Recommendations)
@open_to(Role.READ, Role.USER)
async def recommend_for_basket(call: Call, dataset: Name, basket: Basket) -> Any:
    """Top items for a basket or a visit, or for a user named in the body. Stores nothing."""
    return await _one_list(call, dataset, basket, basket.user, basket.items)


@router.post("/recommendations/batch", response_model=BatchResults)
@open_to(Role.READ)
async def recommend_batch(call: Call, dataset: Name, batch: Batch) -> Response:
    """Many users' lists, all from one version."""

    def work(state: State, budget: int) -> Response:
        """Encoded user by user, since the encoder holds the GIL."""
        plan, body = Plan.of(state, batch), io.BytesIO()
        body.write(orjson.dumps({**plan.stated, "results": []}).removesuffix(b"]}"))
        for block in pipeline.blocks(plan, len(batch.users)):
            users = [] if call.has_hung_up() else batch.users[block]
            lists = answers(plan, sources.of_users(plan, users))
            for position, (user, items) in enumerate(zip(users, lists, strict=True), block.start):
                body.write(b"," * (position > 0) + orjson.dumps({"user": user, "items": items}))
                if body.tell() > MAX_BATCH_BYTES:
                    raise TooLarge(
                        f"The answer would be over {MAX_BATCH_BYTES >> 20} MB. Split the batch, "
                        "lower the limit, or drop with_attributes."
                    )
        body.write(b"]}")
        return chunked_response(body, "json", {})

    await call.service.state(live := await call.dataset(dataset), batch.min_version)
    return await call.compute(lambda: run_query(live, work, UNLIMITED))


@router.get("/items/{item:id}/similar", response_model=Recommendations)
@open_to(Role.USER)
async def similar_items(
    call: Call, dataset: Name, item: ItemId, options: Annotated[Options, Query()]
) -> Any:
    """The items that this one's users also have. The dataset's `similar_defaults` apply."""
    return await _one_list(call, dataset, options, None, [item])


@router.get("/popular", response_model=Recommendations)
@open_to(Role.USER)
async def popular_items(
    call: Call, dataset: Name, listing: Annotated[PopularOptions, Query()]
) -> Any:
    """Items by their recent links, then by degree."""
    options = Options.model_construct(
        **{name: getattr(listing, name) for name in PopularOptions.model_fields},
        algorithm="popular",
    )
    return await _one_list(call, dataset, options, None, None)


@facts.get("/algorithms", response_model=Algorithms)
async def list_algorithms() -> Any:
    """Every algorithm, with its parameters' defaults."""
    return {"algorithms": [{"name": name, **each._asdict()} for name, each in ALGORITHMS.items()]}


def _one_list(
    call: Call, dataset: str, options: Options, user: str | None, basket: list[str] | None
) -> Awaitable[Any]:
    def work(state: State, budget: int) -> Any:
        plan = Plan.of(state, options, for_basket=basket is not None)
        queries = sources.of_one(plan, user, basket)
        [items] = answers(plan, queries, budget, names_hidden=call.caller.role is not Role.USER)
        return {"items": items, **plan.stated}

    return call.query(dataset, user, options.min_version, work)
