"""The busiest routes, served without the framework, whose overhead exceeds their own cost.

Such a route is declared like any other, and FastAPI documents it. Its arguments are read here, and
the gateway calls it for every request that matches, so it has one path and one set of rules.
"""

import operator
from collections.abc import Callable
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl

from fastapi import APIRouter
from pydantic import TypeAdapter, ValidationError

from heatlink.api.call import Call
from heatlink.api.routing import Route, new_router
from heatlink.errors import Invalid
from heatlink.schemas.common import describe_errors, repeatable_fields

MAX_KEPT_QUERY = 2000  # bytes of a query whose options are kept for the next request


class DirectRoute(Route):
    """Its endpoint takes a `Call`, path parameters, and one model from the query or the body."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._path_readers = [self._reader(field) for field in self.dependant.path_params]
        [self.method] = options["methods"]
        self._kept_options = lru_cache(maxsize=512)(self._options)

    async def answer(self, call: Call, path_values: tuple[str, ...]) -> Any:
        """What the endpoint returns: a Response, or data in the documented shape."""
        self.admit(call.caller)
        query = call.scope["query_string"]
        given = self._kept_options(query) if len(query) <= MAX_KEPT_QUERY else self._options(query)
        path = [*map(operator.call, self._path_readers, path_values, strict=True)]
        if self.body_field is None:
            return await self.endpoint(call, *path, given)
        try:
            return await self.endpoint(call, *path, await call.read_json(self.body_field))
        finally:
            call.release_body()

    def _reader(self, field: Any) -> Callable[[str], Any]:
        check = TypeAdapter(field.field_info.rebuild_annotation()).validator.validate_python
        convert = self.param_convertors[field.name].convert
        return lru_cache(512)(lambda text: _checked(check, convert(text), "path", field.name))

    def _options(self, query: bytes) -> Any:
        pairs = parse_qsl(query.decode("latin-1"), keep_blank_values=True)
        self.check_query(name for name, _ in pairs)
        for field in self.dependant.query_params:
            model: Any = field.field_info.annotation
            values: dict[str, Any] = dict(pairs)
            for name in values.keys() & repeatable_fields(model):
                values[name] = [value for other, value in pairs if other == name]
            return _checked(model.model_validate, values, "query")
        return None


def _checked(check: Callable[[Any], Any], value: Any, *place: str) -> Any:
    try:
        return check(value)
    except ValidationError as error:
        errors = [found | {"loc": (*place, *found["loc"])} for found in error.errors()]
        raise Invalid(describe_errors(errors)) from None


def new_direct_router(tag: str) -> APIRouter:
    return new_router(tag, route_class=DirectRoute)
