"""What every /v1 route shares: access by role, strict input, and ids in paths."""

from collections.abc import Callable, Coroutine
from difflib import get_close_matches
from typing import Annotated, Any, TypeVar
from urllib.parse import quote, unquote

import orjson
from fastapi import APIRouter, Path, Request, Response, params
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.convertors import Convertor, register_url_convertor
from starlette.requests import ClientDisconnect

from heatlink.api.access import Role
from heatlink.api.call import MAX_JSON_BYTES, Call
from heatlink.api.problems import DETAILS, documented
from heatlink.errors import Forbidden, Invalid, TooLarge
from heatlink.schemas.common import DatasetName, TextId

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])

DATASET = "/v1/datasets/{dataset}"
Name = Annotated[DatasetName, Path(examples=["default"])]
UserId = Annotated[TextId, Path(description="Percent-encoded.", examples=["user-1"])]
ItemId = Annotated[TextId, Path(description="Percent-encoded.", examples=["item-1"])]


class IdConvertor(Convertor[str]):
    """The gateway leaves paths encoded, so that `%2F` stays inside its id until here."""

    regex = "[^/]+"

    def convert(self, value: str) -> str:
        return unquote(value, errors="surrogateescape")

    def to_string(self, value: str) -> str:
        return quote(value, safe="")


register_url_convertor("id", IdConvertor())


def open_to(*roles: Role) -> Callable[[Endpoint], Endpoint]:
    """Let more roles reach an endpoint. The admin key reaches all, and the read key every GET."""

    def mark(endpoint: Endpoint) -> Endpoint:
        endpoint.roles = roles  # type: ignore[attr-defined]
        return endpoint

    return mark


class Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        roles = {Role.ADMIN, *getattr(self.endpoint, "roles", ())}
        if self.methods == {"GET"}:
            roles.add(Role.READ)
        needed = " or ".join(role.value for role in Role if role in roles)
        known = self._query_names()
        takes_json = self.body_field and not isinstance(self.body_field.field_info, params.Form)

        async def checked(request: Request) -> Response:
            scope = request.scope
            call = Call(scope, request.receive)
            if call.caller.role not in roles:
                raise Forbidden(f"This call needs {needed}.")
            if scope["query_string"]:
                for name in call.query_params.keys() - known:
                    guess = "".join(
                        f" Did you mean '{g}'?" for g in get_close_matches(name, known, 1)
                    )
                    raise Invalid(f"There is no query parameter '{name[:60]}' here.{guess}")
            return await (with_json(call) if takes_json else handle(call))

        async def with_json(call: Call) -> Response:
            scope, declared = call.scope, int(call.headers.get("content-length", 0))
            if declared > MAX_JSON_BYTES:
                raise TooLarge(DETAILS[413])
            scope["body_field"] = self.body_field
            # It is JSON whatever its stated type, so that a plain `curl -d` works.
            scope["headers"] = [h for h in scope["headers"] if h[0] != b"content-type"]
            with scope["bodies"].counted(call.receive, call.caller, declared) as receive:
                call = Call(scope, receive)
                try:
                    await call.read_json()
                except ClientDisconnect:
                    raise Invalid("The caller hung up before the body was whole.") from None
                return await handle(call)

        return checked

    def _query_names(self) -> set[str]:
        names = set()
        for parameter in self.dependant.query_params:
            model = parameter.field_info.annotation
            if isinstance(model, type) and issubclass(model, BaseModel):
                names |= {field.alias or name for name, field in model.model_fields.items()}
            else:
                names.add(parameter.alias)
        return names


def new_router(tag: str, prefix: str = DATASET) -> APIRouter:
    return APIRouter(
        prefix=prefix,
        tags=[tag],
        route_class=Route,
        strict_content_type=False,
        responses=documented(400, 401, 403, 404, 408, 409, 413, 422, 429, 431, 503, 507),
    )


def json_response(content: object, status: int = 200) -> Response:
    """For answers that are built in the documented shape, and so need no second validation."""
    body = orjson.dumps(content, option=orjson.OPT_UTC_Z)
    return Response(body, status, media_type="application/json")
