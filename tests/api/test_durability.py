import itertools
from concurrent.futures import ThreadPoolExecutor

import httpx

from harness.server import DatasetCalls, Server, eventually


def test_kill_9_under_concurrent_writes_loses_no_acknowledged_link(url):
    with Server(url) as server:
        shop, acknowledged, numbers = server.dataset(), [], itertools.count()

        def write(user):
            calls = DatasetCalls(server.client(), shop.name)
            try:
                for item in numbers:
                    calls.add([(user, item)])
                    acknowledged.append((user, str(item)))
            except httpx.TransportError:
                return

        for round_ in (1, 2):
            with ThreadPoolExecutor(8) as pool:
                writers = [pool.submit(write, f"{round_}-{n}") for n in range(8)]
                eventually(lambda least=300 * round_: len(acknowledged) > least)
                server.kill()
            assert [writer.result() for writer in writers] == [None] * 8
            server.start()
        users = {user for user, _ in acknowledged}
        pages = [shop.get(f"/users/{user}/links", limit=1000)["links"] for user in users]
        stored = {(link["user"], link["item"]) for page in pages for link in page}
        assert stored >= set(acknowledged)
        assert shop.get()["links"] == len(stored)


def test_two_processes_follow_one_log(url):
    with Server(url) as first, Server(url) as second:
        shops = [first.dataset("shop"), DatasetCalls(second.http, "shop")]
        for step in range(30):
            writer, reader = shops[step % 2], shops[1 - step % 2]
            version = writer.add([(step % 5, step % 7), (step % 3, step)])["version"]
            if step % 6 == 5:
                version = writer.ok("DELETE", f"/items/{step % 7}")["version"]
            # On SQLite the next read anywhere has the write; on Postgres min_version ensures it.
            wait = {} if url.startswith("sqlite") else {"min_version": version}
            assert reader.get("/users/1/recommendations", **wait) == writer.get(
                "/users/1/recommendations"
            )
        version = shops[0].add([("a", "b")])["version"]
        eventually(lambda: shops[1].get()["version"] == version)
        shops[0].ok("DELETE")
        eventually(lambda: shops[1].request("GET").status_code == 404)
