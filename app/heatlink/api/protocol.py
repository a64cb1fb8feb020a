"""Uvicorn's HTTP protocol, sending a response's head and body in one system call, not two."""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from heatlink.api.problems import problem_response


class _Gathering:
    """A transport that sends what is written in one turn of the event loop together."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._soon = transport, asyncio.get_running_loop().call_soon
        self._held: list[bytes] = []
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if not self._held:
            self._soon(self._flush)
        self._held.append(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        held, self._held = self._held, []
        if held and not self.is_closing():
            self._transport.write(b"".join(held))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class Protocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, _Gathering(transport)))

    def send_400_response(self, msg: str) -> None:
        """What cannot be parsed never reaches the app, but is a problem like any other."""
        answer = problem_response(400, "The request is not valid HTTP, or its URL is over 64 kB.")
        fields = b"".join(b"%s: %s\r\n" % field for field in answer.raw_headers)
        head = b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\n" + fields
        self.transport.write(head + b"\r\n" + bytes(answer.body))
        self.transport.close()
