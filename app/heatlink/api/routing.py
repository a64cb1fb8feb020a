"""What every /v1 route shares: access by role, strict input, and ids in paths."""

import codecs
from collections.abc import Callable, Coroutine
from difflib import get_close_matches
from typing import Annotated, Any, TypeVar
from urllib.parse import quote, unquote

import orjson
from fastapi import APIRouter, Path, Request, Response, params
from fastapi.routing import APIRoute
from pydantic import BaseModel
from pydantic_core import from_json
from starlette.convertors import Convertor, register_url_convertor
from starlette.exceptions import HTTPException

from heatlink.api.access import Access, Caller, Role
from heatlink.api.problems import documented
from heatlink.datasets.live import LiveDataset
from heatlink.datasets.service import Service
from heatlink.datasets.state import State
from heatlink.errors import Forbidden, Invalid, Overloaded
from heatlink.schemas.common import DatasetName, TextId, describe_errors

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])

INLINE_BYTES = 16 << 10  # a larger body is parsed in a thread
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


class Call(Request):
    """A request, with what the gateway learned of it."""

    @property
    def service(self) -> Service:
        service: Service = self.scope["state"]["service"]
        return service

    @property
    def access(self) -> Access:
        access: Access = self.scope["access"]
        return access

    @property
    def caller(self) -> Caller:
        caller: Caller = self.scope["caller"]
        return caller

    async def dataset(self, name: str, *users: str | None) -> LiveDataset:
        """The dataset, if the caller may reach these users in it."""
        live = await self.service.find(name)
        self.caller.require(live, *users)
        return live

    async def state_of(self, name: str, min_version: int = 0) -> State:
        return await self.service.state(await self.dataset(name), min_version)

    async def json(self) -> Any:
        """The body as the route's model. FastAPI would check it on the event loop, whatever its
        size."""
        body = await self.body()
        if len(body) <= INLINE_BYTES:
            return self._parse(body)
        try:
            return await self.service.computing.run(lambda: self._parse(body))
        except Overloaded as error:
            raise HTTPException(error.status, str(error), error.headers) from None

    def _parse(self, body: bytes) -> Any:
        try:
            values = from_json(body.removeprefix(codecs.BOM_UTF8), allow_inf_nan=False)
        except ValueError as error:
            raise HTTPException(422, f"The body is not valid JSON: {error}.") from None
        checked, errors = self.scope["body_field"].validate(values, loc=("body",))
        if errors:
            raise HTTPException(422, describe_errors(errors))
        return checked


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
            if takes_json:  # whatever its stated type, so that a plain `curl -d` works
                scope["body_field"] = self.body_field
                scope["headers"] = [h for h in scope["headers"] if h[0] != b"content-type"]
            call = Call(scope, request.receive)
            if call.caller.role not in roles:
                raise Forbidden(f"This call needs {needed}.")
            if scope["query_string"]:
                for name in call.query_params.keys() - known:
                    guess = "".join(
                        f" Did you mean '{g}'?" for g in get_close_matches(name, known, 1)
                    )
                    raise Invalid(f"There is no query parameter '{name[:60]}' here.{guess}")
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
        responses=documented(400, 401, 403, 404, 409, 413, 422, 429, 503, 507),
    )


def json_response(content: object, status: int = 200) -> Response:
    """For answers that are built in the documented shape, and so need no second validation."""
    body = orjson.dumps(content, option=orjson.OPT_UTC_Z)
    return Response(body, status, media_type="application/json")
