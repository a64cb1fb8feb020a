"""The outermost layer: it identifies the caller, and times and logs every request."""

import itertools
import logging
import re
import secrets
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from heatlink.api import metrics, shortcut
from heatlink.api.access import Access
from heatlink.api.problems import DETAILS, MEDIA_TYPE, problem_response
from heatlink.errors import Problem, TooLarge

logger = logging.getLogger("heatlink.requests")

_PROTECTED = ("/v1", "/metrics")
_PROBLEM = (b"content-type", MEDIA_TYPE.encode())
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")


class Gateway:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access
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
        scope["path"] = path = scope["raw_path"].decode("latin-1")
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
            if path.startswith(_PROTECTED):
                scope["caller"] = self._access.identify(headers.get(b"authorization"))
            scope["access"], body = self._access, None
            if scope["method"] == "GET":
                body = shortcut.recommend(scope)
            elif scope["method"] == "POST":
                body, receive = await shortcut.add_links(scope, receive)
            if body:
                status, length = 200, (b"content-length", b"%d" % len(body))
                fields = [
                    (b"content-type", b"application/json"),
                    length,
                    (b"x-request-id", request_id),
                ]
                await send({"type": "http.response.start", "status": 200, "headers": fields})
                await send({"type": "http.response.body", "body": body})
            else:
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


def _record(scope: Scope, status: int, seconds: float, id_: bytes, error: Exception | None) -> None:
    """Routes appear as templates, so that no user's id reaches a log."""
    route = getattr(scope.get("route"), "path_format", "other")
    method = scope["method"] if scope["method"] in _METHODS else "other"
    metrics.latency(method, route, status).observe(seconds)
    level = logging.ERROR if error else logging.INFO if status >= 400 else logging.DEBUG
    if logger.isEnabledFor(level):
        fields = {"request_id": id_.decode(), "status": status, "ms": round(1000 * seconds, 2)}
        logger.log(level, "%s %s", method, route, exc_info=error, extra={"fields": fields})
