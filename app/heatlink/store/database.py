"""The connection to the database: opening it, migrating it, and naming its failures."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, exc, make_url

from heatlink.errors import DiskFull, Invalid, Unavailable
from heatlink.store.dialect import Dialect
from heatlink.store.postgres import Postgres
from heatlink.store.sqlite import Sqlite

logger = logging.getLogger(__name__)

MIGRATIONS = Path(__file__).with_name("migrations")
_OUTAGES = (psycopg.OperationalError, psycopg.InterfaceError, sqlite3.OperationalError)
_LOST_SESSION = psycopg.errors.IdleInTransactionSessionTimeout


class Database:
    def __init__(self, url: str) -> None:
        with _named_failures():
            self.dialect = _dialect_for(url)

    @contextmanager
    def writing(self, announce: bool = False) -> Iterator[Connection]:
        with _named_failures(), self.dialect.writing(announce) as conn:
            yield conn

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        with _named_failures(), self.dialect.snapshot() as conn:
            yield conn

    def migrate(self) -> None:
        """Bring the schema up to date in one transaction. Processes that start together queue."""
        config = _alembic_config()
        with self.writing() as conn:
            self.dialect.serialize(conn)
            if not is_current(conn):
                config.attributes["connection"] = conn
                command.upgrade(config, "head")

    def close(self) -> None:
        self.dialect.close()


def _alembic_config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def is_current(conn: Connection) -> bool:
    """Whether the schema is this release's. One from a newer release is refused."""
    scripts = ScriptDirectory.from_config(_alembic_config())
    found = MigrationContext.configure(conn).get_current_revision()
    head = scripts.get_current_head()
    if found not in {None, *(script.revision for script in scripts.walk_revisions())}:
        raise Invalid(
            f"The database has schema {found}, from a newer Heatlink; this one knows up to {head}. "
            "Upgrade Heatlink, or restore a backup made by this release."
        )
    return found == head


def _dialect_for(text: str) -> Dialect:
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        url = None
    if url and url.get_backend_name() in ("postgres", "postgresql"):
        return Postgres(url)
    if url and url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return Sqlite(url)
    raise Invalid(
        "The database URL must be sqlite:///path/to/file.db or postgresql://user:password@host/name."
    )


@contextmanager
def _named_failures() -> Iterator[None]:
    try:
        yield
    except exc.TimeoutError as error:
        raise Unavailable("Every database connection is busy. Retry shortly.") from error
    except (exc.DBAPIError, psycopg.Error, sqlite3.Error) as error:
        cause = error.orig if isinstance(error, exc.DBAPIError) else error
        code = getattr(cause, "sqlite_errorcode", None)
        if isinstance(cause, psycopg.errors.DiskFull) or code == sqlite3.SQLITE_FULL:
            raise DiskFull(
                "The database's disk is full, and this write was not stored. Free some space."
            ) from error
        if code == sqlite3.SQLITE_ERROR or not isinstance(cause, (*_OUTAGES, _LOST_SESSION)):
            raise
        logger.warning("The database is unavailable: %s", cause)
        raise Unavailable("The database is unavailable. Retry shortly.") from error
