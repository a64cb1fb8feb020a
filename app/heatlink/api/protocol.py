"""Uvicorn's HTTP protocol, with limits on what a connection may hold, and for how long.

They apply before any credential is known, so they are what stands between a stranger and the
process's memory.
"""

import asyncio
import contextlib
import fcntl
import resource
import sys
import termios
from collections import OrderedDict
from functools import cache
from typing import Any, ClassVar, NamedTuple, cast

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from heatlink.api.problems import problem_response

MAX_HEAD_BYTES, MAX_HEADERS = 96 << 10, 100
MAX_PIPELINED = 64
MAX_CONNECTIONS = 4096
# A client has one period to finish a head. It may go some periods without moving so many bytes of
# its body or of its answer, since a throttled one moves them in bursts.
PERIOD_SECONDS, MAX_STALLED_PERIODS, MIN_PROGRESS = 10, 5, 4 << 10
MAX_IDLE_PERIODS = 65  # longer than load balancers keep an idle connection, up to 620 s
_FEED_BYTES = 16 << 10  # parsed between two checks of the limits
_HEAD_TOO_LARGE = (
    f"A request may have {MAX_HEADERS} headers, of {MAX_HEAD_BYTES >> 10} kB with its URL."
)


class _Gathering:
    """A transport that sends what is written in one turn of the event loop together, so that an
    answer's head and body take one system call."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._soon = transport, asyncio.get_running_loop().call_soon
        self._held: list[bytes] = []
        self.is_closing = transport.is_closing
        self.written = 0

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
            self._transport.write(data := b"".join(held))
            self.written += len(data)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


class _Progress(NamedTuple):
    """How far a connection has come, and what the server is waiting for the client to do."""

    heads: int
    received: int
    delivered: int
    owes_head: bool
    owes_body: bool
    has_unread: bool


class Protocol(HttpToolsProtocol):
    _by_last_use: ClassVar[OrderedDict[Protocol, None]] = OrderedDict()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._gathering = _Gathering(transport)
        super().connection_made(cast(asyncio.Transport, self._gathering))
        self.app_state = self.app_state | {"has_hung_up": transport.is_closing}
        self._heads = self._received = self._stalled_periods = self._idle_periods = 0
        self._head_bytes = 0
        """Received since the last head ended, and not part of a body. Trailers count too."""
        self._owes_head, self._owes_body = True, False
        self._look_again(self._progress())
        self._by_last_use[self] = None
        if len(self._by_last_use) > connection_limit():
            self._make_room()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        self._by_last_use.pop(self, None)
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._received += len(data)
        for start in range(0, len(data), _FEED_BYTES):
            if self._gathering.is_closing():
                return
            part = data[start : start + _FEED_BYTES]
            self._head_bytes += len(part)
            self._owes_head |= not self._owes_body
            super().data_received(part)
            if self._head_bytes > MAX_HEAD_BYTES or len(self.headers or ()) > MAX_HEADERS:
                self._refuse(431, _HEAD_TOO_LARGE)

    def on_message_begin(self) -> None:
        self._owes_head = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        """Raising stops the parser."""
        if len(self.headers) > MAX_HEADERS or self._head_bytes > MAX_HEAD_BYTES:
            self._refuse(431, _HEAD_TOO_LARGE)
        elif len(self.pipeline) >= MAX_PIPELINED:
            self.transport.abort()
        if self._gathering.is_closing():
            raise ConnectionAbortedError
        self._heads += 1
        self._head_bytes, self._owes_head, self._owes_body = 0, False, True
        self._by_last_use.move_to_end(self)
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._owes_body = False
        super().on_message_complete()

    def on_response_complete(self) -> None:
        """Uvicorn would set a keep-alive timer for each request. `_look` does that job."""
        if self.pipeline:
            super().on_response_complete()
        elif not self._gathering.is_closing():
            self.flow.resume_reading()

    def send_400_response(self, msg: str) -> None:
        self._refuse(400, "The request is not valid HTTP, or its URL is over 64 kB.")

    def _refuse(self, status: int, detail: str) -> None:
        """What never reaches the app is a problem like any other."""
        answer = problem_response(status, detail, {"Connection": "close"})
        fields = b"".join(b"%s: %s\r\n" % field for field in answer.raw_headers)
        if not (self._is_answering and self.cycle.response_started):
            self.transport.write(STATUS_LINE[status] + fields + b"\r\n" + bytes(answer.body))
        self.transport.close()

    @property
    def _is_answering(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _progress(self) -> _Progress:
        unread = self.transport.get_write_buffer_size()
        # The client is not to blame while the server has yet to ask for the body, or to take it in.
        is_held_up = self._is_answering and (
            self.flow.read_paused or self.cycle.waiting_for_100_continue
        )
        return _Progress(
            self._heads,
            self._received,
            self._gathering.written - unread - (_unsent(self.transport) if unread else 0),
            self._owes_head and not self._is_answering,
            self._owes_body and not is_held_up,
            unread > 0,
        )

    def _look_again(self, progress: _Progress) -> None:
        self._timer = self.loop.call_later(PERIOD_SECONDS, self._look, progress)

    def _look(self, before: _Progress) -> None:
        """Drop the connection if the client has kept the server waiting for too long."""
        now = self._progress()
        self._look_again(now)  # a closed connection may still have an answer that is not read
        is_same_request = now.heads == before.heads
        owed_body = is_same_request and before.owes_body and now.owes_body
        if before.has_unread and now.has_unread:
            is_stalled = now.delivered - before.delivered < MIN_PROGRESS
        else:  # the rest of a body that has been refused is only discarded, and is no progress
            is_slow = now.received - before.received < MIN_PROGRESS
            is_stalled = owed_body and (is_slow or not self._is_answering)
        self._stalled_periods = self._stalled_periods + 1 if is_stalled else 0
        self._idle_periods = 0 if self._is_answering or now != before else self._idle_periods + 1
        if self._idle_periods >= MAX_IDLE_PERIODS:
            self.transport.close()
        elif self._stalled_periods >= MAX_STALLED_PERIODS:
            if self._is_answering and not now.has_unread:
                self._refuse(408, "The request's body has stalled.")
            else:
                self.transport.abort()
        elif is_same_request and before.owes_head and now.owes_head and not now.has_unread:
            if now.received:
                self._refuse(408, f"The request's headers took over {PERIOD_SECONDS} seconds.")
            self.transport.close()

    def _make_room(self) -> None:
        """Drop the connection that has gone longest without a request, which may be this one."""
        idle = next(other for other in self._by_last_use if not other._is_answering)
        del self._by_last_use[idle]
        idle.transport.abort()


def _unsent(transport: asyncio.Transport) -> int:
    """Bytes in the kernel's buffer. It holds megabytes, and takes more only once a third has gone,
    so without this a slow reader would seem to have stopped."""
    with contextlib.suppress(OSError, ValueError):
        descriptor = transport.get_extra_info("socket").fileno()
        return int.from_bytes(fcntl.ioctl(descriptor, termios.TIOCOUTQ, bytes(4)), sys.byteorder)
    return 0


@cache
def connection_limit() -> int:
    """Half of the files that the process may open stay free for the database and for uploads."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * MAX_CONNECTIONS
    allowed = wanted if hard == resource.RLIM_INFINITY else min(hard, wanted)
    if 0 <= soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return allowed // 2
