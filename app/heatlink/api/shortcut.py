"""The two busiest calls, without the framework's overhead, which exceeds their own cost.

A shortcut takes only a request that is valid and permitted. Anything else goes on to the ordinary
route, which gives the same answers and all the errors.
"""

import re
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl, unquote

import orjson
from pydantic_core import from_json
from starlette.types import Message, Receive, Scope

from heatlink.api.access import Role
from heatlink.api.call import INLINE_BYTES, Call
from heatlink.api.routes import links, recommendations
from heatlink.api.routing import Route
from heatlink.datasets.service import INLINE_BUDGET, run_query
from heatlink.diffusion.chain import OverBudget
from heatlink.errors import Problem
from heatlink.schemas.common import check_id
from heatlink.schemas.datasets import NewLinks
from heatlink.schemas.recommendations import REPEATABLE, Options

MAX_QUERY_BYTES = 2000  # options are kept by their text
_LIST = re.compile(r"/v1/datasets/([^/]+)/users/([^/]+)/recommendations")
_LINKS = re.compile(r"/v1/datasets/([^/]+)/links")
_ROUTES = {
    route.endpoint: route
    for route in (*recommendations.router.routes, *links.router.routes)
    if isinstance(route, Route)
}


def recommend(scope: Scope) -> bytes | None:
    """A user's list, if the dataset is in memory and the query cheap."""
    if (
        not (match := _LIST.fullmatch(scope["path"]))
        or len(scope["query_string"]) > MAX_QUERY_BYTES
    ):
        return None
    live = scope["state"]["service"].at_hand(match[1])
    try:
        user = check_id(unquote(match[2], errors="strict"))
        options = _options(scope["query_string"])
        if live is None or live.state.version < options.min_version:
            return None
        scope["caller"].require(live, user)
        work = recommendations.list_for_user(scope["caller"], user, options)
        answer = run_query(live, work, INLINE_BUDGET)
    except (ValueError, Problem, OverBudget):
        return None
    scope["route"] = _ROUTES[recommendations.recommend]
    return orjson.dumps(answer)


async def add_links(scope: Scope, receive: Receive) -> tuple[bytes | None, Receive]:
    """A few links, in one piece. Also returns where the ordinary route can read the body."""
    match, known = _LINKS.fullmatch(scope["path"]), scope["state"]["service"].registry.by_name
    if (
        not match
        or match[1] not in known
        or scope["query_string"]
        or scope["caller"].role is Role.READ
    ):
        return None, receive
    unread = [message := await receive()]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    if message.get("more_body", True) or len(message["body"]) > INLINE_BYTES:
        return None, replay
    try:
        body = NewLinks.model_validate(from_json(message["body"], allow_inf_nan=False))
    except ValueError:
        return None, replay
    scope["route"] = _ROUTES[links.add_links]
    return orjson.dumps(await links.store_links(Call(scope), match[1], body)), replay


@lru_cache(maxsize=512)
def _options(query: bytes) -> Options:
    values: dict[str, Any] = {}
    for name, value in parse_qsl(query.decode("ascii"), keep_blank_values=True):
        values[name] = [*values.get(name, ()), value] if name in REPEATABLE else value
    return Options.model_validate(values)
