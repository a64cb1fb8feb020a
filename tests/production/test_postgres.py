"""Postgres as people have it: shared, restricted, limited, locked or read-only."""

import secrets
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import psycopg
import pytest

from harness.server import HEATLINK, Server, environment, eventually
from heatlink import ApiError
from heatlink.errors import Unavailable
from heatlink.store import jobs
from heatlink.store import postgres as dialect
from heatlink.store.database import Database


@pytest.fixture
def url(postgres):
    return postgres.new_database()


@pytest.fixture
def admin(url):
    with psycopg.connect(url, autocommit=True) as conn:
        yield conn


def new_role(admin, url, options=""):
    admin.execute(f"CREATE ROLE {(role := f'role_{secrets.token_hex(4)}')} LOGIN {options}")
    return url.replace("heatlink@", f"{role}@")


def test_a_role_is_told_its_grant_and_then_lives_in_ten_connections_beside_another_app(url, admin):
    admin.execute("CREATE TABLE users (name text); CREATE TABLE alembic_version (version_num text)")
    admin.execute("INSERT INTO alembic_version VALUES ('0001')")
    url = new_role(admin, url, "CONNECTION LIMIT 10")
    refused = subprocess.run(
        [*HEATLINK, "worker"], env=environment(database_url=url), capture_output=True, text=True
    )
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
    admin.execute(refused.stderr[refused.stderr.index("GRANT") :])

    def work(number):
        with server.api() as api:
            api.import_file(f"user,item\n{number},x\n".encode())
            api.add_links([(user, item) for user in range(9) for item in range(user)])
            api.delete_item(3)
            return api.export() and api.evaluate().users and api.factorize(np.eye(2), rank=2).rank

    with Server(url, workers=1, database_connections=10) as server, ThreadPoolExecutor(12) as pool:
        assert list(pool.map(work, range(12))) == [2] * 12
        assert "too many connections" not in server.log
    schemas = "SELECT DISTINCT schemaname FROM pg_tables WHERE tableowner LIKE 'role%'"
    assert admin.execute(schemas).fetchall() == [("heatlink",)]
    assert admin.execute("TABLE public.alembic_version").fetchall() == [("0001",)]


def test_a_database_in_sql_ascii_holds_any_text(postgres):
    url = postgres.new_database("ENCODING 'SQL_ASCII' TEMPLATE template0")
    with Server(url, workers=1) as server, server.api() as api:
        api.import_file("id,title\n茶,Café\n".encode(), table="items")
        api.update_items([{"id": "茶", "attributes": {"größe": "☕"}}])
        assert (api.item("茶").title, api.item("茶").attributes) == ("Café", {"größe": "☕"})


def test_only_a_write_loses_its_session_for_pausing(url, monkeypatch):
    monkeypatch.setattr(dialect, "IDLE_SECONDS", 0.1)

    def pause_in(transaction):
        with transaction as conn:
            conn.exec_driver_sql("SELECT 1")
            time.sleep(0.5)
            return conn.exec_driver_sql("SELECT 1").scalar()

    with closing(Database(url)) as db:
        assert pause_in(db.snapshot()) == 1
        with pytest.raises(Unavailable):
            pause_in(db.writing())


def test_while_the_database_is_read_only_writes_get_503_and_then_recover(url, admin):
    def set_read_only(value):
        admin.execute(
            f"ALTER DATABASE {admin.info.dbname} SET default_transaction_read_only = {value}"
        )

    def write():
        return shop.request("POST", "/links", json={"links": [{"user": "a", "item": "z"}]})

    with Server(url) as server:
        shop = server.dataset()
        shop.add([("a", "x"), ("b", "x"), ("b", "y")])
        set_read_only("on")
        server.kill()
        server.start()
        assert (write().status_code, "read-only" in write().text) == (503, True)
        assert shop.ids("a") == ["y"]
        set_read_only("off")
        eventually(lambda: write().status_code == 200)


def test_a_locked_dataset_holds_up_no_write_to_another(url, admin):
    with Server(url) as server, server.api("stuck") as stuck, server.api() as other:
        with admin.transaction(), ThreadPoolExecutor() as pool:
            admin.execute("SELECT * FROM heatlink.datasets WHERE name = 'stuck' FOR UPDATE")
            waiting = pool.submit(stuck.add_links, [("a", "x")])
            eventually(lambda: admin.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchall())
            assert (other.add_links([("a", "x")]).added, waiting.done()) == (1, False)
            with pytest.raises(ApiError, match=r"held a lock.*503"):
                waiting.result()
        assert stuck.add_links([("a", "x")]).added == 1


def test_taking_over_from_a_frozen_worker_frees_its_locks(db, url):
    with (
        closing(Database(url, owner="frozen")) as frozen,
        pytest.raises(Unavailable),
        frozen.writing() as conn,
    ):
        frozen.dialect.serialize(conn)
        jobs.mark_dead(db, "frozen")
        with db.writing() as other:
            db.dialect.serialize(other)
