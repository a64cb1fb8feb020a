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
from heatlink.datasets.counter import ListCounter
from heatlink.datasets.service import run_query
from heatlink.datasets.state import State
from heatlink.errors import TooLarge
from heatlink.lists import pipeline, sources
from heatlink.lists.audience import audience
from heatlink.lists.plan import Plan
from heatlink.lists.serving import Serving
from heatlink.schemas.recommendations import (
    AgainOptions,
    Audience,
    AudienceOptions,
    Basket,
    Batch,
    BatchResults,
    Options,
    PopularOptions,
    Recommendations,
    SimilarOptions,
    TogetherOptions,
)
from heatlink.schemas.scoring import Algorithms
from heatlink.scoring.algorithms import ALGORITHMS
from heatlink.scoring.query import UNLIMITED
from heatlink.scoring.top import Queries

router, facts = new_direct_router("Recommendations"), new_router("Recommendations", "/v1")
MAX_BATCH_BYTES = 64 << 20
BATCH_FIELDS = "items", "list_id", "variant"  # the others are stated once for all users


@router.get("/users/{user:id}/recommendations", response_model=Recommendations)
@open_to(Role.USER)
async def recommend(
    call: Call, dataset: Name, user: UserId, options: Annotated[Options, Query()]
) -> Any:
    """A user's top items, from every link so far. An unknown user gets popular items."""
    return await _list_of_user(call, dataset, options, user)


@router.post("/recommendations", response_model=Recommendations)
@open_to(Role.READ, Role.USER)
async def recommend_for_basket(call: Call, dataset: Name, basket: Basket) -> Any:
    """Top items for a basket or a visit, or for a user named in the body. Stores nothing."""
    return await _one_list(call, dataset, basket, basket.user, basket.items, basket.also)


@router.post("/recommendations/batch", response_model=BatchResults)
@open_to(Role.READ)
async def recommend_batch(call: Call, dataset: Name, batch: Batch) -> Response:
    """Many users' lists, all from one version."""

    def work(state: State, budget: int) -> Response:
        """Encoded user by user, since the encoder holds the GIL."""
        serving, body, counted = Serving(state, batch), io.BytesIO(), ListCounter()
        body.write(orjson.dumps({**serving.plan().stated, "results": []}).removesuffix(b"]}"))
        for block in pipeline.blocks(serving.plan(), len(batch.users)):
            users = [] if call.has_hung_up() else batch.users[block]
            for position, answer in enumerate(serving.answers(users, counted), block.start):
                result = {name: answer[name] for name in BATCH_FIELDS if answer and name in answer}
                body.write(b"," * (position > 0))
                body.write(orjson.dumps({"user": batch.users[position], **result}))
                if body.tell() > MAX_BATCH_BYTES:
                    raise TooLarge(
                        f"The answer would be over {MAX_BATCH_BYTES >> 20} MB. Split the batch, "
                        "lower the limit, or drop with_attributes."
                    )
        body.write(b"]}")
        call.service.counter.absorb(counted)
        return chunked_response(body, "json", {})

    await call.service.state(live := await call.dataset(dataset), batch.min_version)
    return await call.compute(lambda: run_query(live, work, UNLIMITED))


@router.get("/items/{item:id}/similar", response_model=Recommendations)
@open_to(Role.USER)
async def similar_items(
    call: Call, dataset: Name, item: ItemId, options: Annotated[SimilarOptions, Query()]
) -> Any:
    """The items that this one's users also have. The dataset's `similar_defaults` apply."""
    return await _one_list(call, dataset, options, options.user, [item])


@router.get("/items/{item:id}/together", response_model=Recommendations)
@open_to(Role.USER)
async def items_together(
    call: Call, dataset: Name, item: ItemId, options: Annotated[TogetherOptions, Query()]
) -> Any:
    """The items linked in the same visit or order as this one."""
    return await _one_list(call, dataset, options, options.user, [item])


@router.get("/users/{user:id}/again", response_model=Recommendations)
@open_to(Role.USER)
async def items_again(
    call: Call, dataset: Name, user: UserId, options: Annotated[AgainOptions, Query()]
) -> Any:
    """The user's own items, by how likely they are to want them again."""
    return await _list_of_user(call, dataset, options, user)


@router.get("/popular", response_model=Recommendations)
@open_to(Role.USER)
async def popular_items(
    call: Call, dataset: Name, listing: Annotated[PopularOptions, Query()]
) -> Any:
    """Items by their recent links, then by degree."""
    return await _one_list(call, dataset, listing.options, listing.user, None)


@router.get("/items/{item:id}/audience", response_model=Audience)
async def item_audience(
    call: Call, dataset: Name, item: ItemId, page: Annotated[AudienceOptions, Query()]
) -> Any:
    """The users who lack this item, have not blocked it, and would rank it highest."""

    def work(state: State, budget: int) -> Any:
        found = []
        if (key := state.items.names.keys.get(item)) is not None:
            users, scores = (
                a[page.offset :].tolist() for a in audience(state, key, page.offset + page.limit)
            )
            ids = state.users.ids.get_each(users)
            found = [{"id": id_, "score": score} for id_, score in zip(ids, scores, strict=True)]
        return {"users": found, "version": state.version}

    await call.service.state(live := await call.dataset(dataset), page.min_version)
    return await call.compute(lambda: run_query(live, work, UNLIMITED))


@facts.get("/algorithms", response_model=Algorithms)
async def list_algorithms() -> Any:
    """Every algorithm, with its parameters' defaults."""
    return {"algorithms": [{"name": name, **each._asdict()} for name, each in ALGORITHMS.items()]}


def _one_list(
    call: Call,
    dataset: str,
    options: Options,
    user: str | None,
    basket: list[str] | None,
    also: list[str] | None = None,
) -> Awaitable[Any]:
    viewer, is_token = user or call.caller.user, call.caller.role is Role.USER

    def queries_of(plan: Plan, _: object) -> Queries:
        queries = sources.of_one(plan, user, basket, viewer)
        return sources.with_newest(plan, queries, also) if also else queries

    def work(state: State, budget: int) -> Any:
        serving = Serving(state, options, basket is not None, budget)
        return serving.answers([viewer], call.service.counter, queries_of, not is_token)[0]

    return call.query(dataset, user, options.min_version, work)


def _list_of_user(call: Call, dataset: str, options: Options, user: str) -> Awaitable[Any]:
    def work(users: list[str], state: State, budget: int) -> list[Any]:
        serving, is_token = Serving(state, options, False, budget), call.caller.role is Role.USER
        return serving.answers(users, call.service.counter, names_hidden=not is_token)

    return call.query_among_others(dataset, user, options, work)
