"""One caller cannot take the service down. The server here has its memory capped."""

import json
import resource
import socket
import sys
import time
from contextlib import ExitStack, suppress

import psutil
import pytest

from harness.server import Server, eventually
from heatlink.api import allowances, protocol

ADMIN = "admin-key-0123456789"
SPARE_MEMORY = 500 << 20
# The limits on time and on connections are lowered, so that the tests are quick.
IMPATIENT = """
from heatlink.api import protocol
from heatlink.cli.main import app
protocol.PERIOD_SECONDS, protocol.MAX_CONNECTIONS = 1.5, 100
protocol.MAX_STALLED_PERIODS, protocol.MAX_IDLE_PERIODS = 2, 4
app()
"""


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('limits')}/heatlink.db"
    command = [sys.executable, "-c", IMPATIENT]
    with Server(url, "--demo", command=command, admin_key=ADMIN) as server:
        process = psutil.Process(server.process.pid)
        process.rlimit(resource.RLIMIT_DATA, [process.memory_info().data + SPARE_MEMORY] * 2)
        yield server
        assert server.is_ready()
        assert '"level":"error"' not in server.log, server.log


def connect(server, data=b""):
    connection = socket.create_connection(("127.0.0.1", server.http.base_url.port), timeout=30)
    connection.sendall(data)
    return connection


def head(line, key=None, length=None):
    fields = [f"{line} HTTP/1.1", "Host: localhost"]
    fields += [f"Authorization: Bearer {key}"] if key else []
    fields += [f"Content-Length: {length}"] if length else []
    return "\r\n".join([*fields, "", ""]).encode()


def until_dropped(connection):
    """What the server sends before it closes the connection. One that it keeps is an error."""
    received = b""
    with connection, suppress(ConnectionError):
        while data := connection.recv(1 << 20):
            received += data
    return received


def token(server, user):
    return server.http.post("/v1/datasets/demo/tokens", json={"user": user}).json()["token"]


CHUNKED = b"POST /healthz HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n"


@pytest.mark.parametrize(
    ("start", "piece"),
    [
        (b"GET /healthz HTTP/1.1\r\nX: ", b"x"),
        (b"GET /healthz HTTP/1.1\r\n", b"a: b\r\n"),
        (b"GET /", b"x"),
        (CHUNKED, b"a: b\r\n"),
        (b"", head("GET /openapi.json")),
    ],
    ids=["one header", "many headers", "url", "trailers", "pipelined"],
)
def test_an_endless_request_is_cut_off(capped, start, piece):
    with connect(capped, start) as connection, pytest.raises(ConnectionError):
        for _ in range(800):
            connection.sendall(piece * ((1 << 20) // len(piece)))


@pytest.mark.parametrize(
    "headers", [{"X": "x" * 100_000}, {f"X-{n}": "" for n in range(101)}], ids=len
)
def test_headers_past_the_limit_get_431(capped, headers):
    answer = capped.client().get("/healthz", headers=headers)
    assert (answer.status_code, "96 kB" in answer.json()["detail"]) == (431, True)


def test_an_idle_connection_is_kept_for_a_while_and_then_closed(capped):
    connection = connect(capped, head("GET /healthz"))
    time.sleep(3.5)
    connection.sendall(head("GET /healthz"))
    assert until_dropped(connection).count(b"HTTP/1.1 200") == 2


def test_stalled_connections_are_dropped_and_a_long_poll_or_a_slow_upload_is_not(capped):
    job = capped.http.post("/v1/datasets/demo/evaluations").json()["id"]
    poll = connect(capped, head(f"GET /v1/jobs/{job}?wait=4", ADMIN))
    silent, half_head = connect(capped), connect(capped, b"GET /healthz HTTP/1.1\r\n")
    half_body = connect(capped, head("POST /v1/datasets/demo/links", ADMIN, 99) + b"{")
    unread = connect(capped, head("GET /static-offline-docs/swagger-ui-bundle.js") * 30)
    piece = b" " * protocol.MIN_PROGRESS
    slow = connect(capped, head("POST /v1/datasets/demo/links", ADMIN, 20 * len(piece) + 12))
    for _ in range(4):  # in bursts, with whole periods between them
        slow.sendall(5 * piece)
        time.sleep(2)
    slow.sendall(b'{"links":[]}')
    assert [connection.recv(12) for connection in (slow, poll)] == [b"HTTP/1.1 200"] * 2
    assert until_dropped(silent) == b""
    assert [until_dropped(each)[:12] for each in (half_head, half_body)] == [b"HTTP/1.1 408"] * 2
    assert until_dropped(unread).count(b"HTTP/1.1 200") < 30


def test_idle_connections_make_way_for_a_new_one(capped):
    with ExitStack() as stack:
        idle = []
        for _ in range(150):
            idle.append(stack.enter_context(connect(capped, head("GET /healthz"))))
            assert idle[-1].recv(12) == b"HTTP/1.1 200"
        assert b'{"status":"ok"}' in until_dropped(idle[0])


def test_large_bodies_share_a_fixed_room_and_small_ones_always_fit(capped):
    start = head("POST /v1/datasets/demo/links", ADMIN, 15 << 20)
    with ExitStack() as stack:
        stalled = [
            stack.enter_context(connect(capped, start + b" " * (14 << 20))) for _ in range(40)
        ]
        assert capped.http.post("/v1/datasets/demo/links", json={"links": []}).is_success
        statuses = [connection.recv(12)[-3:] for connection in stalled]
    assert (statuses[4], set(statuses)) == (b"429", {b"408", b"429"})
    large = b'{"links": []}' + b" " * (15 << 20)
    eventually(lambda: capped.http.post("/v1/datasets/demo/links", content=large).is_success)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (lambda: {f"{n:x}": 0 for n in range(1_200_000)}, 422, "1,200,000 fields"),
        (lambda: {"links": [{f"f{n}": 0 for n in range(99)}] * 10_000}, 422, "links[0]"),
        (lambda: {"links": [{}] * 3_000_000}, 413, "2,000,000 values"),
    ],
    ids=["unknown fields", "in every link", "tiny values"],
)
def test_a_body_of_rubbish_is_refused_within_the_cap(capped, body, status, cause):
    path, content = "/v1/datasets/demo/links", json.dumps(body())
    answer = capped.http.post(path, content=content)
    assert (answer.status_code, cause in answer.text) == (status, True)
    answer = capped.client(token(capped, "ann")).post(path, content=content)
    assert (answer.status_code, "256 kB" in answer.text) == (413, True)


@pytest.mark.parametrize("path", ["users/{}/recommendations", "users/{}/links", "popular"])
def test_a_tokens_reads_are_metered_by_user(capped, path):
    user, path = f"reader-{len(path)}", f"/v1/datasets/demo/{path}"
    browser, served = capped.client(token(capped, user)), 0
    while (answer := browser.get(path.format(user))).is_success and served < 5000:
        served += 1
    assert (answer.status_code, served >= allowances.TOKEN_REQUESTS) == (429, True)
    assert capped.client(token(capped, "other")).get(path.format("other")).is_success


def test_a_token_has_few_requests_open_at_once(capped):
    key = token(capped, "eager")
    start = head("POST /v1/datasets/demo/recommendations", key, 2)
    with ExitStack() as stack:
        for _ in range(allowances.TOKEN_OPEN_REQUESTS):
            stack.enter_context(connect(capped, start))
        assert "open at once" in capped.client(key).get("/v1/datasets/demo/popular").text
