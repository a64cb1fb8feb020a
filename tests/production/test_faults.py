import os
import random
import re
import signal
import socket
import subprocess
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest

from harness.postgres import Postgres
from harness.server import Process, Server, eventually
from heatlink import ApiError, Client, Unreachable

KILL_ROUNDS = int(os.environ.get("HEATLINK_TEST_KILL_ROUNDS", 4))
USERS = [f"u{n}" for n in range(30)]


@contextmanager
def expecting_only_outages():
    """A killed server gives no answer, and a full queue 429. Any other error is a fault."""
    try:
        yield
    except Unreachable:
        pass
    except ApiError as error:
        if error.status != 429:
            raise


def test_kill_9_under_mixed_load_loses_nothing_and_lists_equal_a_fresh_rebuild(url):
    with ExitStack() as stack:
        apis = [stack.enter_context(Server(url, max_queued_jobs=5)) for _ in range(2)]
        workers = [
            stack.enter_context(Process(url, "worker", worker_timeout_seconds=3)) for _ in range(2)
        ]
        shop = apis[0].api("shop")
        shop.configure(kinds={"view": {"weight": 0.2, "relist": True}})
        shop.update_items([{"id": "first", "attributes": {"price": 1}}])
        shop.save_placement("home", {"where": "price!=0", "boost": "price>5:2"})
        done, states, prices, accepted = threading.Event(), {}, {}, {}

        def load(number):
            """Each thread owns its links, so the last acknowledged state of each is known."""
            rng = random.Random(number)
            clients = [Client(api.url, dataset="shop", retries=0) for api in apis]
            for step in count():
                if done.wait(0.02):
                    return
                client = rng.choice(clients)
                link = (rng.choice(USERS), f"i{number}-{rng.randrange(40)}")
                with expecting_only_outages():
                    if step % 150 == 1:
                        accepted[
                            client.submit("factorization", np.eye(9), rank=3, time_limit=0.3).id
                        ] = None
                    elif step % 50 == 0:
                        imported = (link[0], f"imported-{number}-{step}")
                        accepted[
                            client.submit(
                                "import", f"user,item\n{','.join(imported)}\n".encode()
                            ).id
                        ] = imported
                    states.pop(link, None)  # unknown until acknowledged
                    via = client.recommend(link[0], placement="home").list_id
                    if is_added := rng.random() < 0.7:
                        event = {"user": link[0], "item": link[1], "via": via}
                        event["kind"] = rng.choice([None, "view", "view", "block"])
                        client.add_links([event | {"weight": rng.randint(1, 5)}])
                    else:
                        client.delete_links([link])
                    states[link] = is_added
                    prices.pop(link[1], None)
                    price = rng.randrange(9)
                    client.update_items([{"id": link[1], "attributes": {"price": price}}])
                    prices[link[1]] = price

        with ThreadPoolExecutor() as pool:
            loads = [pool.submit(load, number) for number in range(3)]
            try:
                for round_ in range(KILL_ROUNDS):
                    before = len(accepted)
                    eventually(
                        lambda n=before: len(accepted) > n or any(map(Future.done, loads)), 120
                    )
                    victim = (apis[0], workers[0], apis[1], workers[1])[round_ % 4]
                    victim.kill()
                    victim.start()
            finally:
                done.set()
        assert [finished.result() for finished in loads] == [None] * 3
        shop = Client(apis[0].url, dataset="shop")
        assert {shop.wait(id_).status for id_ in accepted} == {"succeeded"}
        states |= {link: True for link in accepted.values() if link}
        stored = {(link.user, link.item) for user in USERS for link in shop.links(user)}
        assert {link: link in stored for link in states} == states
        assert {item: shop.item(item).attributes["price"] for item in prices} == prices
        version = shop.add_links([]).version
        options = {"limit": 50, "min_version": version, "where": "price!=0", "boost": "price>5:2"}
        fresh = stack.enter_context(Server(url, cache_mb=0))
        lists = [
            Client(api.url, dataset="shop").recommend_many(USERS, **options)
            for api in (*apis, fresh)
        ]
        assert lists[0] == lists[1] == lists[2]
        assert [api.log for api in apis if '"status":500' in api.log] == []


def test_while_postgres_is_down_reads_go_on_writes_get_503_and_all_recovers(postgres):
    with Postgres() as own, Server(own.new_database(), workers=1) as server:
        shop, api = server.dataset("shop"), Client(server.url, dataset="shop")
        shop.add([("a", "x"), ("b", "x"), ("b", "y")])
        job = api.submit("factorization", np.eye(40), rank=3, time_limit=8)
        eventually(lambda: api.job(job.id).status == "running")
        own.stop()
        refused = shop.request("POST", "/links", json={"links": [{"user": "a", "item": "z"}]})
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        eventually(lambda: shop.ids("a") == ["y"] and not server.is_ready())
        assert shop.ids("a") == ["y"]
        own.start()
        eventually(server.is_ready)
        assert shop.add([("b", "z")])["added"] == 1
        assert (shop.ids("a"), api.wait(job.id).status) == (["y", "z"], "succeeded")
        assert api.import_file(b"user,item\nc,x\n").added == 1


def test_a_full_disk_gives_a_clear_error_and_no_corruption(tmp_path):
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=3m", "tmpfs", tmp_path], capture_output=True
    ).returncode:
        pytest.skip("mounting a small file system needs Linux and root")
    try:
        (tmp_path / "ballast").write_bytes(bytes(2 << 20))
        with Server(f"sqlite:///{tmp_path}/heatlink.db") as server, server.api() as api:
            stored = 0
            with pytest.raises(ApiError, match="disk is full") as failure:
                for user in range(1000):
                    stored += api.add_links([(user, item) for item in range(1000)]).added
            assert (failure.value.status, api.info().links) == (507, stored)
            (tmp_path / "ballast").unlink()
            stored += api.add_links([("late", 1)]).added
            server.kill()
            server.start()
            assert api.info().links == stored == len(api.export().splitlines()) - 1
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_sigterm_answers_open_requests_before_exiting(sqlite_url):
    with Server(sqlite_url) as server, ThreadPoolExecutor() as pool:
        job = server.http.post("/v1/datasets/default/evaluations").json()["id"]
        sent = threading.Event()
        trace = {
            "trace": lambda event, _: (
                event.endswith("receive_response_headers.started") and sent.set()
            )
        }
        poll = pool.submit(
            server.http.get, f"/v1/jobs/{job}", params={"wait": 100}, extensions=trace
        )
        sent.wait()
        assert server.client().get("/healthz").status_code == 200
        server.signal(signal.SIGTERM)
        assert (poll.result().json()["status"], server.process.wait(60)) == ("queued", 0)


def test_several_processes_on_one_sqlite_file_each_have_every_write(sqlite_url):
    with Server(sqlite_url, "--processes", 2) as server:
        shop = server.dataset()
        for step in range(40):
            version = shop.add([("a", step)])["version"]
            answer = httpx.get(
                f"{server.url}{shop.path}/users/a/recommendations", trust_env=False, verify=False
            )
            assert answer.json()["version"] == version
        assert "heatlink_request_seconds_count" in server.http.get("/metrics").text


def test_an_idle_dataset_is_unloaded_and_comes_back_on_use(sqlite_url):
    with Server(sqlite_url, idle_minutes=0.005, log_retention_seconds=0.1) as server:
        shop = server.dataset()
        shop.add([("a", "x"), ("b", "x"), ("b", "y")])
        eventually(lambda: "heatlink_datasets_loaded 0.0" in server.http.get("/metrics").text)
        shop.add([("b", "z")])
        assert shop.ids("a") == ["y", "z"]


def test_killing_the_first_process_ends_the_others_and_metrics_forget_dead_ones(sqlite_url):
    def gauge():
        page = server.client().get("/metrics").text
        return float(re.search(r'heatlink_memory_bytes{part="graph"} (\S+)', page)[1])

    with Server(sqlite_url, "--processes", 2, "--demo", workers=1) as server:
        parent = psutil.Process(server.process.pid)
        apis = [child for child in parent.children() if "spawn_main" in " ".join(child.cmdline())]
        folder = Path(apis[0].environ()["PROMETHEUS_MULTIPROC_DIR"])
        apis[0].kill()
        eventually(lambda: gauge() and not list(folder.glob(f"gauge_live*_{apis[0].pid}.db")))
        children = parent.children()
        parent.kill()
        eventually(lambda: not any(map(is_alive, children)))
        socket.create_server(("127.0.0.1", server.http.base_url.port)).close()


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
