from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from heatlink.errors import Invalid
from heatlink.store.database import Database
from heatlink.store.tables import metadata


def test_the_migrations_build_the_schema_that_the_code_expects(db):
    with db.snapshot() as conn:
        assert compare_metadata(MigrationContext.configure(conn), metadata) == []


def test_processes_that_start_together_migrate_once(url):
    def start(_):
        with closing(Database(url)) as db:
            db.migrate()
            with db.snapshot() as conn:
                return conn.exec_driver_sql("SELECT count(*) FROM alembic_version").scalar()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(start, range(4))) == [1] * 4


def test_a_database_from_a_newer_release_is_refused(db):
    with db.writing() as conn:
        conn.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Invalid, match="newer Heatlink"):
        db.migrate()


@pytest.mark.parametrize("url", ["sqlite://", "mysql://db/name", "not a url"])
def test_an_unusable_url_is_named(url):
    with pytest.raises(Invalid, match="database URL"):
        Database(url)
