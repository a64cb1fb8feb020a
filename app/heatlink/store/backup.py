"""Copying a whole database. A backup is an SQLite file, whichever database it came from."""

import shutil
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from sqlalchemy import Connection, delete, insert, select

from heatlink.errors import Conflict, Invalid
from heatlink.settings import sqlite_url
from heatlink.store import datasets as dataset_rows
from heatlink.store import ids
from heatlink.store import links as link_rows
from heatlink.store.database import Database, is_current
from heatlink.store.tables import blobs, changes, datasets, items, jobs, links, metadata, users


def back_up(db: Database, path: Path) -> None:
    """Write one moment of `db`, which may be in use. The file appears only once it is whole."""
    if path.exists():
        raise Conflict(f"{path} exists. Name a new file.")
    with db.snapshot() as conn:
        if not is_current(conn):
            raise Invalid(
                "There is no database of this release here. Set HEATLINK_DATA_DIR or "
                "HEATLINK_DATABASE_URL, or back up with the release that made it."
            )
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        with closing(Database(sqlite_url(Path(folder, "copy")))) as copy:
            copy.migrate()
            with copy.writing() as target, db.snapshot() as source:
                _copy(db, source, copy, target)
        Path(folder, "copy").rename(path)


def restore(path: Path, db: Database) -> None:
    """Fill an unused database from a backup, all or nothing."""
    with path.open("rb") as file:
        if file.read(15) != b"SQLite format 3" or Path(f"{path}-wal").exists():
            raise Invalid(f"{path} is not a backup. Make one with `heatlink backup`.")
    with ExitStack() as stack:
        stack.enter_context(db.unserved())
        db.migrate()
        # An older backup is migrated as a copy, and stays as it was.
        copy = shutil.copyfile(
            path, Path(stack.enter_context(tempfile.TemporaryDirectory()), "copy")
        )
        backup = stack.enter_context(closing(Database(sqlite_url(copy))))
        backup.migrate()
        with db.writing(announce=True) as target, backup.snapshot() as source:
            db.dialect.lift_timeouts(target)
            in_use = select(datasets.c.key).where(datasets.c.version > 0), select(jobs.c.id)
            if any(target.execute(query).first() for query in in_use):
                raise Conflict("The database already holds data. Restore into a new one.")
            target.execute(delete(datasets))
            _copy(backup, source, db, target)
            db.dialect.resume_dataset_keys(target)


def _copy(origin: Database, source: Connection, destination: Database, target: Connection) -> None:
    """The log is left out, since a process that starts on the copy loads it whole."""
    living = dataset_rows.living(source)
    for table in set(metadata.tables.values()) - {users, items, links, changes}:
        query = select(table).execution_options(yield_per=8 if table is blobs else 5000)
        for rows in source.execute(query).mappings().partitions():
            target.execute(insert(table), [dict(row) for row in rows])
    for row in living:
        for table, size in ((users, row.user_keys), (items, row.item_keys)):
            for page in ids.id_pages(source, table, row.key, range(size)):
                destination.dialect.insert_ids(target, table, row.key, page)
        for details in ids.detail_pages(source, row.key, range(row.item_keys)):
            ids.write_details(target, row.key, details)
        for part in link_rows.scan(origin.dialect, source, row):
            link_rows.insert(destination.dialect, target, row.key, part)
