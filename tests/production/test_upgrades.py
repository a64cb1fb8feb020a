"""What each release stored opens whole. `tests/fixtures/record_release.py` makes the fixtures."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from harness.server import Process, Server
from heatlink import Client
from heatlink.graph.links import Links
from heatlink.settings import Settings
from heatlink.store import backup, datasets, links, log
from heatlink.store.database import Database
from tests.fixtures.record_release import ADMIN_KEY, SHOP

FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASES = sorted(path.parent.name for path in FIXTURES.glob("*/sqlite.db.gz"))


def unpacked(release, name):
    return gzip.decompress((FIXTURES / release / f"{name}.gz").read_bytes())


def load(release, url):
    """Returns the kind of database."""
    if url.startswith("sqlite"):
        Path(url.removeprefix("sqlite:///")).write_bytes(unpacked(release, "sqlite.db"))
        return "sqlite"
    with psycopg.connect(url) as conn:
        conn.execute(unpacked(release, "postgres.sql"))
    return "postgres"


def assert_holds(now, then):
    """A later release may add fields."""
    if isinstance(then, dict):
        for name, value in then.items():
            assert_holds(now[name], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == then


def assert_opens_whole(url, release, kind):
    facts = json.loads(unpacked(release, f"{kind}.json"))
    with Server(url, admin_key=ADMIN_KEY, job_retention_days=1e5) as server:
        for path, then in facts["answers"].items():
            now = server.http.get(path)
            if then.startswith("{"):
                assert_holds(now.json(), json.loads(then))
            else:
                assert now.text == then
        browser = server.client(facts["token"])
        assert len(browser.get(f"{SHOP}/users/u1/recommendations").json()["items"]) > 0
        with Process(url, "worker"), Client(server.url, ADMIN_KEY, "waiting") as waiting:
            assert waiting.wait(facts["waiting"]).status == "succeeded"
            assert [user.id for user in waiting.users()] == ["kept"]
        assert server.api("new").add_links([("a", "x")]).added == 1


@pytest.mark.parametrize("release", RELEASES)
def test_a_database_opens_with_its_job_results_and_tokens(release, url):
    assert_opens_whole(url, release, load(release, url))


@pytest.mark.parametrize("release", RELEASES)
def test_a_backup_restores_into_the_other_kind_of_database(release, url, tmp_path):
    kind = "postgres" if url.startswith("sqlite") else "sqlite"
    (file := tmp_path / "backup.db").write_bytes(unpacked(release, f"{kind}-backup.db"))
    with closing(Database(url)) as db:
        backup.restore(file, db)
    assert_opens_whole(url, release, kind)


def test_moving_into_the_heatlink_schema_leaves_another_applications_tables(postgres):
    load("0.1.0", url := postgres.new_database())
    with psycopg.connect(url, autocommit=True) as conn, closing(Database(url)) as db:
        conn.execute("CREATE TABLE public.orders (); SET search_path = public")
        conn.execute("INSERT INTO alembic_version VALUES ('theirs')")
        db.migrate()
        tables = conn.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        assert sorted(tables) == [("alembic_version",), ("orders",)]
        assert conn.execute("TABLE alembic_version").fetchall() == [("theirs",)]


@pytest.mark.parametrize(("folder", "former"), [("a?b", "a"), ("a%41", "aA/heatlink.db")])
def test_a_database_that_the_first_release_misplaced_is_found(tmp_path, folder, former):
    (tmp_path / former).parent.mkdir(exist_ok=True)
    load("0.1.0", f"sqlite:///{tmp_path / former}")
    with closing(Database.of(Settings(data_dir=tmp_path / folder))) as db:
        db.migrate()
        with db.snapshot() as conn:
            assert "shop" in [row.name for row in datasets.living(conn)]
    with closing(sqlite3.connect(tmp_path / folder / "heatlink.db")) as moved:
        assert moved.execute("SELECT count(*) FROM links").fetchone()[0] > 0


@pytest.mark.parametrize("release", RELEASES)
def test_the_change_log_still_leads_to_the_stored_links(release, url):
    load(release, url)
    with closing(Database(url)) as db:
        db.migrate()
        with db.snapshot() as conn:
            [shop] = (row for row in datasets.living(conn) if row.name == "shop")
            changes = log.changes_since(conn, shop.key, 0)
            stored = Links.joined(list(links.scan(db.dialect, conn, shop)))
    replayed = {}
    for change in changes:
        for pair in change.removed.pairs:
            del replayed[pair]
        for part in (change.added, change.replacing):
            replayed.update(zip(part.pairs, part.last_at, strict=True))
    assert replayed == dict(zip(stored.pairs, stored.last_at, strict=True)) != {}
