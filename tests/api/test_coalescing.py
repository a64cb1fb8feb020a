"""Requests that arrive together get what each would get alone."""

import asyncio
import json
import signal
import socket
from contextlib import ExitStack
from http.client import HTTPResponse

import pytest

from heatlink.api.coalescing import Coalescer

LINKS = [(f"u{user}", f"i{item}") for user in range(12) for item in range(user % 4, user + 2)]
USERS = [*(f"u{user}" for user in range(12)), "u3", "stranger"]


def all_at_once(server, paths):
    """The server is held still until every request is waiting for it."""
    with ExitStack() as stack:
        address = "127.0.0.1", server.http.base_url.port
        sockets = [stack.enter_context(socket.create_connection(address)) for _ in paths]
        server.http.get("/healthz")
        server.process.send_signal(signal.SIGSTOP)
        try:
            for each, path in zip(sockets, paths, strict=True):
                each.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        finally:
            server.process.send_signal(signal.SIGCONT)
        responses = [HTTPResponse(each) for each in sockets]
        return [response.begin() or json.load(response) for response in responses]


@pytest.mark.parametrize(
    "query", ["", "algorithm=ordered&explain=true", "offset=2&pin=i9", "where=colour=red"]
)
def test_simultaneous_lists_equal_lone_ones(server, dataset, query):
    dataset.add(LINKS)
    paths = [
        f"{dataset.path}/users/{user}/{route}?{query}"
        for user in USERS
        for route in ("recommendations", "again")
    ]
    assert all_at_once(server, paths) == [server.http.get(path).json() for path in paths]


def test_simultaneous_lists_are_each_counted_once_under_their_own_variant(server, api):
    api.add_links(LINKS)
    api.save_placement("home", {}, {"b": {"share": 0.5, "options": {"lambda": 1}}})
    path = f"/v1/datasets/{api.info().name}/users/{{}}/recommendations?placement=home"
    answers = all_at_once(server, [*map(path.format, USERS)])
    assert sum(variant.lists for variant in api.stats("home").variants) == len(USERS)
    for user, answer in zip(USERS, answers, strict=True):
        assert answer | {"list_id": 0} == server.http.get(path.format(user)).json() | {"list_id": 0}


def test_one_call_serves_a_turns_members_and_its_failure_reaches_only_them():
    calls = []

    def inverses(members):
        calls.append(members)
        return [1 / member for member in members]

    async def run():
        join = Coalescer().join
        futures = [join(*pair, inverses) for pair in zip("aabba", (1, 2, 0, 3, 4), strict=True)]
        futures[1].cancel()
        found = await asyncio.gather(*futures, return_exceptions=True)
        return [*found, await join("a", 5, inverses)]

    results = asyncio.run(run())
    assert calls == [[1, 4], [0, 3], [5]]
    assert [results[0], *results[4:]] == [1, 0.25, 0.2]
    assert all(isinstance(result, ZeroDivisionError) for result in results[2:4])
