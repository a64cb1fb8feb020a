"""A user's recommendations without the framework's overhead, which exceeds the query's own cost.

It answers only what is valid, permitted, in memory and cheap. Anything else goes on to the ordinary
route, which gives the same answers and all the errors.
"""

import re
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl, unquote

import orjson
from starlette.types import Scope

from heatlink.api.routes.recommendations import list_for_user, router
from heatlink.datasets.service import INLINE_BUDGET, attempt
from heatlink.schemas.common import check_id
from heatlink.schemas.recommendations import Options

_PATH = re.compile(r"/v1/datasets/([^/]+)/users/([^/]+)/recommendations")
_ROUTE = router.routes[0]
_REPEATABLE = {"exclude", "only", "category"}


def answer(scope: Scope) -> bytes | None:
    match = _PATH.fullmatch(scope["path"])
    if match is None or scope["method"] != "GET":
        return None
    live = scope["state"]["service"].at_hand(match[1])
    try:
        user, options = (
            check_id(unquote(match[2], errors="strict")),
            _options(scope["query_string"]),
        )
        if live is None or live.state.version < options.min_version:
            return None
        scope["caller"].require(live, user)
        body = orjson.dumps(attempt(live, list_for_user(user, options), INLINE_BUDGET))
    except Exception:
        return None
    scope["route"] = _ROUTE
    return body


@lru_cache(maxsize=512)
def _options(query: bytes) -> Options:
    values: dict[str, Any] = {}
    for name, value in parse_qsl(query.decode("ascii"), keep_blank_values=True):
        values[name] = [*values.get(name, ()), value] if name in _REPEATABLE else value
    return Options.model_validate(values)
