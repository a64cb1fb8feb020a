"""Every error as application/problem+json."""

from collections.abc import Mapping
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from heatlink.errors import Problem, problem_document
from heatlink.schemas.common import describe_errors

MEDIA_TYPE = "application/problem+json"
DETAILS = {
    404: "There is no such path; see /docs. In a path, an id must be percent-encoded.",
    405: "This path does not take that method; see /docs.",
    500: "Heatlink failed. Its log has the cause, under this X-Request-ID.",
    413: "The request's body is too large. Send less at a time, or import a file.",
}


def problem_response(
    status: int, detail: str, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(orjson.dumps(problem_document(status, detail)), status, headers, MEDIA_TYPE)


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(Problem)
    async def ours(request: Request, error: Problem) -> Response:
        return problem_response(error.status, str(error), error.headers)

    @app.exception_handler(HTTPException)
    async def starlettes(request: Request, error: HTTPException) -> Response:
        status = error.status_code
        return problem_response(status, DETAILS.get(status, error.detail), error.headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        return problem_response(422, describe_errors(error.errors()))

    @app.exception_handler(Exception)
    async def unexpected(request: Request, error: Exception) -> Response:
        return problem_response(500, DETAILS[500])


def documented(statuses: list[int]) -> dict[int | str, dict[str, Any]]:
    """OpenAPI entries for these error statuses."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {
        status: {"description": problem_document(status, "")["title"], "content": content}
        for status in statuses
    }
