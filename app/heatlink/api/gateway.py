"""The outermost layer: it identifies the caller, and times and logs every request."""

import itertools
import logging
import re
import secrets
from collections.abc import Awaitable, Iterable
from contextlib import AbstractContextManager, nullcontext
from time import perf_counter

import orjson
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from heatlink.api import metrics
from heatlink.api.access import Access, Caller, Role
from heatlink.api.allowances import Allowances
from heatlink.api.call import Call
from heatlink.api.coalescing import Coalescer
from heatlink.api.direct import DirectRoute
from heatlink.api.problems import DETAILS, MEDIA_TYPE, problem_response
from heatlink.errors import Problem, TooLarge
from heatlink.settings import PATH_PREFIX, Settings

logger = logging.getLogger("heatlink.requests")

_PROTECTED = ("/v1", "/metrics")
_PROBLEM = (b"content-type", MEDIA_TYPE.encode())
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
_UNMETERED = nullcontext()
_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")


class Gateway:
    def __init__(self, app: ASGIApp, settings: Settings, routes: Iterable[object]) -> None:
        self._app, self._access = app, Access(settings)
        self._allowances, self._coalescer = Allowances(), Coalescer()
        self._direct = [route for route in routes if isinstance(route, DirectRoute)]
        self._root_path = settings.root_path.rstrip("/")
        self._id_format = secrets.token_hex(6).encode() + b"-%x"
        self._numbers = itertools.count(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        began, headers = perf_counter(), dict(scope["headers"])
        request_id = headers.get(b"x-request-id")
        if request_id is None or not _REQUEST_ID.fullmatch(request_id):
            request_id = self._id_format % next(self._numbers)
        # Routes match the encoded path; see `routing.IdConvertor`.
        path = scope["raw_path"].decode("latin-1")
        if self._root_path and path.startswith(f"{self._root_path}/"):  # a proxy may leave it on
            path = path.removeprefix(self._root_path)
        scope["path"] = path
        status, failure, muted = 0, None, False

        async def respond(message: Message) -> None:
            nonlocal status, muted
            if message["type"] == "http.response.start" and not muted:
                status = message["status"]
                # Starlette answers a declared length over the limit by itself, in plain text.
                muted = status == 413 and _PROBLEM not in message["headers"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
            if not muted:
                await send(message)

        try:
            self._access.check_locality(headers, scope["client"])
            scope["access"], scope["allowances"] = self._access, self._allowances
            scope["coalescer"] = self._coalescer
            scope["declared_length"] = int(headers.get(b"content-length", 0))
            allowance: AbstractContextManager[None] = _UNMETERED
            if path.startswith(_PROTECTED):
                scope["caller"] = caller = self._access.identify(headers.get(b"authorization"))
                if caller.role is Role.USER:
                    allowance = self._allowances.request(caller)
                    send = self._charging(caller, send)
            with allowance:
                answering = self._direct_answer(scope, receive)
                answer = answering and await answering
                if isinstance(answer, Response):
                    await answer(scope, receive, respond)
                elif answer is not None:
                    status = 200
                    await _send_json(send, orjson.dumps(answer), request_id)
                else:
                    scope["root_path"] = prefix = self._root_path or _forwarded_prefix(headers)
                    scope["path"] = prefix + path
                    await self._app(scope, receive, respond)
                    if muted:
                        muted = False
                        raise TooLarge(DETAILS[413])
        except Problem as error:
            await problem_response(error.status, str(error), error.headers)(scope, receive, respond)
        except Exception as error:
            failure = error
            if not status:
                await problem_response(500, DETAILS[500])(scope, receive, respond)
        _record(scope, status, perf_counter() - began, request_id, failure)

    def _direct_answer(self, scope: Scope, receive: Receive) -> Awaitable[object] | None:
        """None if the request is for one of the framework's routes."""
        for route in self._direct:
            if route.method == scope["method"] and (match := route.path_regex.match(scope["path"])):
                scope["route"] = route
                return route.answer(Call(scope, receive), match.groups())
        return None

    def _charging(self, caller: Caller, send: Send) -> Send:
        async def charge_and_send(message: Message) -> None:
            self._allowances.charge_answer(caller, len(message.get("body", b"")))
            await send(message)

        return charge_and_send


async def _send_json(send: Send, body: bytes, request_id: bytes) -> None:
    fields = [
        (b"content-type", b"application/json"),
        (b"content-length", b"%d" % len(body)),
        (b"x-request-id", request_id),
    ]
    await send({"type": "http.response.start", "status": 200, "headers": fields})
    await send({"type": "http.response.body", "body": body})


def _forwarded_prefix(headers: dict[bytes, bytes]) -> str:
    """The path under which a proxy says that it serves the service, if that is a plain path."""
    prefix = headers.get(b"x-forwarded-prefix", b"").decode("latin-1")
    return prefix.rstrip("/") if re.fullmatch(PATH_PREFIX, prefix) else ""


def _record(scope: Scope, status: int, seconds: float, id_: bytes, error: Exception | None) -> None:
    """Routes appear as templates, so that no user's id reaches a log."""
    route = getattr(scope.get("route"), "path_format", "other")
    method = scope["method"] if scope["method"] in _METHODS else "other"
    metrics.latency(method, route, status).observe(seconds)
    level = logging.ERROR if error else logging.INFO if status >= 400 else logging.DEBUG
    if logger.isEnabledFor(level):
        fields = {"request_id": id_.decode(), "status": status, "ms": round(1000 * seconds, 2)}
        logger.log(level, "%s %s", method, route, exc_info=error, extra={"fields": fields})
