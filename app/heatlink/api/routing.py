"""What every /v1 route shares: access by role, strict input, and ids in paths."""

from collections.abc import Callable, Coroutine, Iterable
from difflib import get_close_matches
from functools import cached_property
from typing import Annotated, Any
from urllib.parse import quote, unquote

from fastapi import APIRouter, Path, Request, Response, params
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.convertors import Convertor, register_url_convertor

from heatlink.api.access import Caller, Role
from heatlink.api.call import Call
from heatlink.api.problems import documented
from heatlink.errors import Forbidden, Invalid
from heatlink.schemas.common import DatasetName, TextId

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


def open_to[Endpoint: Callable[..., Any]](*roles: Role) -> Callable[[Endpoint], Endpoint]:
    """Let more roles reach an endpoint. The admin key reaches all, and the read key every GET."""

    def mark(endpoint: Endpoint) -> Endpoint:
        endpoint.roles = roles  # type: ignore[attr-defined]
        return endpoint

    return mark


class Route(APIRoute):
    @cached_property
    def _roles(self) -> list[Role]:
        given = {Role.ADMIN, *getattr(self.endpoint, "roles", ())}
        return [
            role
            for role in Role
            if role in given or (role is Role.READ and self.methods == {"GET"})
        ]

    def admit(self, caller: Caller) -> None:
        if caller.role not in self._roles:
            raise Forbidden(f"This call needs {' or '.join(role.value for role in self._roles)}.")

    def check_query(self, names: Iterable[str]) -> None:
        for name in set(names) - self._query_names:
            guesses = (
                f" Did you mean '{g}'?" for g in get_close_matches(name, self._query_names, 1)
            )
            raise Invalid(f"There is no query parameter '{name[:60]}' here.{''.join(guesses)}")

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, body = super().get_route_handler(), self.body_field

        async def checked(request: Request) -> Response:
            call = Call(request.scope, request.receive)
            self.admit(call.caller)
            self.check_query(call.query_params)
            if body is None or isinstance(body.field_info, params.Form):
                return await handle(call)
            # It is JSON whatever its stated type, so that a plain `curl -d` works.
            call.scope["headers"] = [h for h in call.scope["headers"] if h[0] != b"content-type"]
            try:
                await call.read_json(body)
                return await handle(call)
            finally:
                call.release_body()

        return checked

    @cached_property
    def _query_names(self) -> set[str]:
        names = set()
        for parameter in self.dependant.query_params:
            model = parameter.field_info.annotation
            if isinstance(model, type) and issubclass(model, BaseModel):
                names |= {field.alias or name for name, field in model.model_fields.items()}
            else:
                names.add(parameter.alias)
        return names


def new_router(tag: str, prefix: str = DATASET, route_class: type[Route] = Route) -> APIRouter:
    return APIRouter(
        prefix=prefix,
        tags=[tag],
        route_class=route_class,
        strict_content_type=False,
        responses=documented([400, 401, 403, 404, 408, 409, 413, 422, 429, 431, 503, 507]),
    )
