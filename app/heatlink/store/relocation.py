"""Bringing data from where release 0.1.0 kept it to where it belongs."""

import logging
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, make_url, text

logger = logging.getLogger(__name__)

FIRST_SCHEMA = "0001"
_TABLES = ["blobs", "changes", "datasets", "erasures", "items", "jobs", "links", "users", "workers"]
_SCHEMA_WITH_EVERY_TABLE = text(
    "SELECT quote_ident(nspname) FROM pg_namespace"
    " JOIN pg_class ON relnamespace = pg_namespace.oid"
    " WHERE nspname = ANY(current_schemas(false)) AND relname = ANY(:names)"
    " GROUP BY nspname HAVING count(*) = cardinality(CAST(:names AS text[]))"
)


def move_tables_into(conn: Connection, schema: str) -> None:
    """Take the first schema's tables, if there are any, from the role's own search path."""
    conn.execute(text("SET LOCAL search_path TO DEFAULT"))
    former = conn.scalar(_SCHEMA_WITH_EVERY_TABLE, {"names": [*_TABLES, "alembic_version"]})
    conn.execute(text(f"SET LOCAL search_path = {schema}"))
    if former is None:
        return
    # Another application may keep its own version in the same table, so only our row leaves it.
    versions = f"{former}.alembic_version"
    if conn.execute(text(f"DELETE FROM {versions} WHERE version_num = '{FIRST_SCHEMA}'")).rowcount:
        conn.execute(text(f"CREATE TABLE alembic_version (LIKE {versions} INCLUDING ALL)"))
        conn.execute(text(f"INSERT INTO alembic_version VALUES ('{FIRST_SCHEMA}')"))
        if not conn.scalar(text(f"SELECT count(*) FROM {versions}")):
            conn.execute(text(f"DROP TABLE {versions}"))
        for table in _TABLES:
            conn.execute(text(f"ALTER TABLE {former}.{table} SET SCHEMA {schema}"))
        logger.info("Moved the tables from the schema %s to %s", former, schema)


def recover_misplaced_file(path: Path) -> None:
    """0.1.0 read the data folder's path as a URL, which a `?` cuts short and a `%` changes."""
    former = Path(make_url(f"sqlite:///{path}").database or "")
    if path.exists() or not former.is_file():
        return
    with closing(sqlite3.connect(former)) as source:
        try:
            source.execute(f"SELECT 1 FROM {', '.join(_TABLES)} LIMIT 0")
        except sqlite3.DatabaseError:
            return  # some other file
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent) as copy:
            source.execute("VACUUM INTO ?", [copy.name])
            path.hardlink_to(copy.name)
    logger.warning("Copied the database from %s, where release 0.1.0 had put it", former)
