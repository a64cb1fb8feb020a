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

from heatlink.errors import Conflict, DiskFull, Invalid, Problem, Unavailable
from heatlink.settings import Settings
from heatlink.store import relocation
from heatlink.store.dialect import Dialect
from heatlink.store.postgres import Postgres
from heatlink.store.sqlite import Sqlite

logger = logging.getLogger(__name__)

_PACKAGE = Path(__file__).parents[1]
# A wheel has the migrations inside the package, and a checkout at its top level.
MIGRATIONS = (
    _PACKAGE if (_PACKAGE / "migrations").is_dir() else _PACKAGE.parents[1]
) / "migrations"
_OUTAGES = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    psycopg.errors.IdleInTransactionSessionTimeout,
    sqlite3.OperationalError,
)


class Database:
    def __init__(self, url: str, connections: int | None = None, owner: str = "") -> None:
        """`connections` caps the pool. `owner` names its sessions, so that others can end them."""
        with _named_failures():
            self.dialect = _dialect_for(url, connections, owner)

    @classmethod
    def of(cls, settings: Settings, reserved: int = 0, owner: str = "") -> Database:
        """The service's database, leaving `reserved` of the process's connections for other use."""
        if settings.database_url is None:
            relocation.recover_misplaced_file(settings.database_file)
        limit = settings.database_connections
        return cls(settings.url, limit and limit - reserved, owner)

    @contextmanager
    def writing(self, announce: bool = False) -> Iterator[Connection]:
        with _named_failures(), self.dialect.writing(announce) as conn:
            yield conn

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        with _named_failures(), self.dialect.snapshot() as conn:
            yield conn

    @contextmanager
    def unserved(self) -> Iterator[None]:
        """Refuses if an API process uses the database, and keeps any from starting meanwhile."""
        with _named_failures(), self.dialect.unserved() as is_free:
            if not is_free:
                raise Conflict("A Heatlink server is using this database. Stop it first.")
            yield

    def migrate(self) -> None:
        """Bring the schema up to date in one transaction. Processes that start together queue."""
        config = _alembic_config()
        with self.writing() as conn:
            self.dialect.lift_timeouts(conn)
            self.dialect.serialize(conn)
            self.dialect.prepare_schema(conn)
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


def _dialect_for(text: str, connections: int | None, owner: str) -> Dialect:
    try:
        url = make_url(text)
    except exc.ArgumentError, ValueError:
        url = None
    if url and url.get_backend_name() in ("postgres", "postgresql"):
        return Postgres(url, connections, owner)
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
        if (problem := _problem_for(cause)) is None:
            raise
        if isinstance(problem, Unavailable):
            logger.warning("The database is unavailable: %s", cause)
        raise problem from error


def _problem_for(cause: BaseException | None) -> Problem | None:
    """What to tell the caller, unless the failure is Heatlink's own."""
    code = getattr(cause, "sqlite_errorcode", None)
    if isinstance(cause, psycopg.errors.DiskFull) or code == sqlite3.SQLITE_FULL:
        return DiskFull(
            "The database's disk is full, and this write was not stored. Free some space."
        )
    if isinstance(cause, psycopg.errors.ReadOnlySqlTransaction):
        return Unavailable("The database is read-only, as during a failover. Retry shortly.")
    if isinstance(cause, psycopg.errors.LockNotAvailable):
        return Unavailable("Another process has held a lock for too long. Retry shortly.")
    if isinstance(cause, psycopg.errors.UntranslatableCharacter):
        return Invalid("The database's encoding cannot hold this text. Use a database in UTF8.")
    if isinstance(cause, _OUTAGES) and code != sqlite3.SQLITE_ERROR:
        return Unavailable("The database is unavailable. Retry shortly.")
    return None
