"""Calls are written once, as generators that yield requests. Two small drivers run them."""

import asyncio
import functools
import random
import time
from collections.abc import Callable, Coroutine, Generator
from typing import Any, Concatenate, Self, overload

import httpx

type Flow[T] = Generator[httpx.Request | float, Any, T]
"""Yields a request, to get its response or its transport error, or a number of seconds to wait."""


class ApiError(Exception):
    """The service refused a call, or a job failed. `detail` names the cause and the mend."""

    def __init__(self, status: int, detail: str, request_id: str | None = None) -> None:
        super().__init__(status, detail, request_id)
        self.status, self.detail, self.request_id = status, detail, request_id

    def __str__(self) -> str:
        return f"{self.detail} ({self.status})"


class Unreachable(ConnectionError):
    """No answer came. A write may or may not have been stored."""


def send(request: httpx.Request, repeatable: bool, retries: int) -> Flow[httpx.Response]:
    """A call that is not `repeatable` is sent again only if it certainly had no effect."""
    attempt = 0
    while True:
        answer, pause = (yield request), random.uniform(0.05, 0.15) * 2**attempt
        failure: Exception
        if isinstance(answer, httpx.TransportError):
            never_sent = isinstance(answer, httpx.ConnectError | httpx.ConnectTimeout)
            again = repeatable or never_sent
            address = f"{request.url.scheme}://{request.url.netloc.decode()}"
            advice = " Start one with `heatlink serve`, or set HEATLINK_URL." if never_sent else ""
            failure = Unreachable(f"No Heatlink server answered at {address}: {answer}.{advice}")
        elif answer.is_success:
            return answer  # type: ignore[no-any-return]
        else:
            again = answer.status_code == 429 or (
                repeatable and answer.status_code in (502, 503, 504)
            )
            is_problem = answer.headers.get("content-type") == "application/problem+json"
            detail = (
                answer.json()["detail"] if is_problem else answer.text[:200] or answer.reason_phrase
            )
            failure = ApiError(answer.status_code, detail, answer.headers.get("x-request-id"))
            if (wait := answer.headers.get("retry-after", "")).isdecimal():
                pause += min(int(wait), 30)
        if not again or attempt == retries:
            raise failure
        attempt += 1
        yield pause


_sleep: Callable[[float], object] = time.sleep


class Blocking:
    connection = httpx.Client
    http: Any

    def drive[T](self, flow: Flow[T]) -> T:
        answer: Any = None
        try:
            while True:
                step = flow.send(answer)
                try:
                    answer = (
                        self.http.send(step) if isinstance(step, httpx.Request) else _sleep(step)
                    )
                except httpx.TransportError as error:
                    answer = error
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]

    def close(self) -> None:
        self.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class Awaiting:
    connection = httpx.AsyncClient
    http: Any

    async def drive[T](self, flow: Flow[T]) -> T:
        answer: Any = None
        try:
            while True:
                step = flow.send(answer)
                try:
                    answer = await (
                        self.http.send(step)
                        if isinstance(step, httpx.Request)
                        else asyncio.sleep(step)
                    )
                except httpx.TransportError as error:
                    answer = error
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]

    async def aclose(self) -> None:
        await self.http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()


class call[**P, T]:
    """Makes a flow a method: a plain one on `Client`, and a coroutine on `AsyncClient`."""

    def __init__(self, flow: Callable[Concatenate[Any, P], Flow[T]]) -> None:
        self._flow = flow
        self.__doc__ = flow.__doc__

    @overload
    def __get__(self, client: Blocking, owner: object) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: Awaiting, owner: object) -> Callable[P, Coroutine[Any, Any, T]]: ...
    @overload
    def __get__(self, client: None, owner: object) -> Callable[Concatenate[Any, P], Flow[T]]: ...
    def __get__(self, client: Any, owner: object) -> Any:
        if client is None:
            return self._flow
        bound = self._flow.__get__(client)
        return functools.wraps(bound)(lambda *args, **kwargs: client.drive(bound(*args, **kwargs)))
