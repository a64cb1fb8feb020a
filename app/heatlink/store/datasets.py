"""Creating, finding and deleting datasets."""

import secrets
from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    Table,
    bindparam,
    delete,
    func,
    insert,
    select,
    tuple_,
    update,
)

from heatlink import times
from heatlink.errors import NotFound
from heatlink.store.database import Database
from heatlink.store.tables import changes, datasets, events, items, jobs, links, tallies, users

DatasetRow = Row[*tuple[Any, ...]]
PURGE_STEPS = {
    links: 20_000,
    events: 20_000,
    tallies: 20_000,
    users: 5000,
    items: 5000,
    changes: 20,
}

_LIVING = select(datasets).where(~datasets.c.deleted)
_ONE = _LIVING.where(datasets.c.key == bindparam("dataset"))
_VERSIONS = _LIVING.with_only_columns(*datasets.c["key", "name", "id", "version"])


def living(conn: Connection) -> Sequence[DatasetRow]:
    return conn.execute(_LIVING).all()


def versions(conn: Connection) -> Sequence[DatasetRow]:
    return conn.execute(_VERSIONS).all()


def find(conn: Connection, key: int) -> DatasetRow | None:
    return conn.execute(_ONE, {"dataset": key}).first()


def get(conn: Connection, key: int, id_: str | None = None) -> DatasetRow:
    """With `id_`, the key must still belong to that dataset, which a restore can change."""
    if (row := find(conn, key)) is None or id_ not in (None, row.id):
        raise NotFound("The dataset has been deleted.")
    return row


def create(db: Database, name: str, settings: dict[str, Any], only_ever_once: bool = False) -> bool:
    """Returns whether the dataset is new."""
    with db.writing(announce=True) as conn:
        db.dialect.serialize(conn)
        former = conn.execute(select(datasets).where(datasets.c.name == name)).all()
        if any(only_ever_once or not row.deleted for row in former):
            return False
        version = max((row.version + 1 for row in former), default=0)
        settings = settings | {"secret": secrets.token_hex(16)}
        new = {"id": secrets.token_hex(16), "name": name, "version": version, "settings": settings}
        empty = {"deleted": False, "purged": False, "user_keys": 0, "item_keys": 0, "link_count": 0}
        conn.execute(insert(datasets).values(changed_at=times.now(), **new, **empty))
        return True


def hide(db: Database, key: int) -> None:
    """Make the dataset unknown at once. `purge` removes its rows later."""
    with db.writing(announce=True) as conn:
        conn.execute(
            update(datasets).where(datasets.c.key == key).values(deleted=True, settings={})
        )
        conn.execute(delete(jobs).where(jobs.c.dataset == key))


def purge(db: Database) -> bool:
    """Remove some rows of a hidden dataset, in a short transaction. False if none are left."""
    with db.snapshot() as conn:
        key = conn.scalar(
            select(func.min(datasets.c.key)).where(datasets.c.deleted, ~datasets.c.purged)
        )
    if key is None:
        return False
    with db.writing() as conn:
        for table, step in PURGE_STEPS.items():
            if delete_some(conn, table, table.c.dataset == key, step):
                return True
        conn.execute(update(datasets).where(datasets.c.key == key).values(purged=True))
    return True


def delete_some(conn: Connection, table: Table, own: ColumnElement[bool], most: int) -> bool:
    """Delete the first of some rows of one dataset. False if there were none."""
    order = list(table.primary_key)
    edge = conn.execute(select(*order).where(own).order_by(*order).offset(most).limit(1)).first()
    leading = [tuple_(*order[1:]) < tuple(edge)[1:]] if edge else []
    return conn.execute(delete(table).where(own, *leading)).rowcount > 0
