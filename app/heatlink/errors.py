"""Errors that users see. Each becomes an RFC 9457 problem whose detail names cause and mend."""

from http import HTTPStatus
from typing import Any, ClassVar


class Problem(Exception):
    status: ClassVar[int] = 500
    headers: ClassVar[dict[str, str]] = {}

    def document(self) -> dict[str, Any]:
        return problem_document(self.status, str(self))


def problem_document(status: int, detail: str) -> dict[str, Any]:
    title = HTTPStatus(status).phrase
    detail = detail.encode(errors="backslashreplace").decode()  # it may quote invalid Unicode
    return {"type": "about:blank", "title": title, "status": status, "detail": detail}


class Unauthorized(Problem):
    status = 401
    headers: ClassVar = {"WWW-Authenticate": "Bearer"}


class Forbidden(Problem):
    status = 403


class NotFound(Problem):
    status = 404


class Conflict(Problem):
    status = 409


class TooLarge(Problem):
    status = 413


class Invalid(Problem):
    status = 422


class Overloaded(Problem):
    status = 429
    headers: ClassVar = {"Retry-After": "1"}


class Unavailable(Problem):
    status = 503
    headers: ClassVar = {"Retry-After": "1"}


class DiskFull(Problem):
    status = 507
