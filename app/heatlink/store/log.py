"""The change log. Every change to a dataset is one transaction that appends one entry."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from heatlink import times
from heatlink.arrays import Array
from heatlink.errors import NotFound
from heatlink.store.database import Database
from heatlink.store.tables import changes, datasets


class Change(NamedTuple):
    """What really changed, in the order in which it applies. A pair is `user << 32 | item`."""

    removed: Array
    """Rows of (pair, last time)."""
    added: Array
    """Rows of (pair, last time)."""
    retimed: Array
    """Rows of (pair, former last time, last time)."""
    users: Array
    """Keys whose row in `users` was made or deleted."""
    items: Array
    """Keys whose row in `items` was made, changed or deleted."""

    @property
    def gained(self) -> tuple[Array, Array]:
        """Rows of (pair, last time) that hold from this change on."""
        return self.added, self.retimed[:, ::2]

    @property
    def lost(self) -> tuple[Array, Array]:
        """Rows of (pair, last time) that held until this change."""
        return self.removed, self.retimed[:, :2]


_SHAPES = [(-1, 2), (-1, 2), (-1, 3), (-1,), (-1,)]

_LOCK = (
    select(*datasets.c["id", "version", "user_keys", "item_keys", "link_count", "settings"])
    .where(datasets.c.key == bindparam("dataset"), ~datasets.c.deleted)
    .with_for_update()
)
_ADVANCE = update(datasets).where(datasets.c.key == bindparam("dataset"))
_APPEND = insert(changes)
_SINCE = (
    select(*changes.c[("version", *Change._fields)])
    .where(changes.c.dataset == bindparam("dataset"), changes.c.version > bindparam("version"))
    .order_by(changes.c.version)
)


class Edit:
    """An open transaction that holds a dataset's row lock, and gathers its log entry."""

    def __init__(self, db: Database, conn: Connection, dataset: int, id_: str | None) -> None:
        row = conn.execute(_LOCK, {"dataset": dataset}).first()
        if row is None or id_ not in (None, row.id):
            raise NotFound("The dataset has been deleted.")
        self.dialect, self.conn, self.dataset = db.dialect, conn, dataset
        self.version: int = row.version
        self.next_key: dict[str, int] = {"users": row.user_keys, "items": row.item_keys}
        self.link_count: int = row.link_count
        self.settings: dict[str, Any] = row.settings
        self.created: dict[str, dict[int, str]] = {"users": {}, "items": {}}
        """The ids that got their keys in this edit."""
        self._entry: dict[str, bytes] = {}
        self._columns: dict[str, Any] = {}
        self.changed_at = 0
        self.sealed: Change | None = None
        """The entry that gave the dataset `version`, if this edit made it."""

    def record(self, field: str, values: Any) -> None:
        """Add to a field of the `Change`."""
        if len(values):
            self._entry[field] = self._entry.get(field, b"") + np.asarray(values, "<i8").tobytes()

    def configure(self, settings: dict[str, Any]) -> None:
        if settings != self.settings:
            self._columns["settings"] = self.settings = settings

    def seal(self) -> int:
        """Append what has been gathered, if anything, and return the version."""
        if self._entry or self._columns:
            self.version += 1
            place, at = {"dataset": self.dataset, "version": self.version}, times.now()
            counts = {"user_keys": self.next_key["users"], "item_keys": self.next_key["items"]}
            columns = place | counts | self._columns | {"link_count": self.link_count}
            self.conn.execute(_ADVANCE, columns | {"changed_at": at})
            entry = {field: self._entry.get(field, b"") for field in Change._fields}
            self.conn.execute(_APPEND, place | entry | {"at": at})
            self.changed_at = at
            self._entry, self._columns, self.sealed = {}, {}, _decoded(entry.values())
        return self.version


@contextmanager
def editing(db: Database, dataset: int, id_: str | None = None) -> Iterator[Edit]:
    """With `id_`, the key must still belong to that dataset, which a restore can change."""
    with db.writing(announce=True) as conn:
        edit = Edit(db, conn, dataset, id_)
        yield edit
        edit.seal()


def changes_since(conn: Connection, dataset: int, version: int) -> list[Change] | None:
    """The entries after `version`, of which there must be some. None if they were trimmed."""
    rows = conn.execute(_SINCE, {"dataset": dataset, "version": version}).all()
    if not rows or rows[0].version != version + 1:
        return None
    return [_decoded(row[1:]) for row in rows]


def _decoded(fields: Iterable[bytes]) -> Change:
    return Change._make(
        np.frombuffer(data, "<i8").reshape(shape)
        for data, shape in zip(fields, _SHAPES, strict=True)
    )


def trim(db: Database, before: int) -> None:
    """Drop each log's leading entries that are older than `before`, in short transactions."""
    with db.snapshot() as conn:
        keys = conn.scalars(select(datasets.c.key).where(~datasets.c.purged)).all()
    for key in keys:
        while last := _trimmable(db, key, before):
            with db.writing() as conn:
                conn.execute(
                    delete(changes).where(changes.c.dataset == key, changes.c.version <= last)
                )


def _trimmable(db: Database, dataset: int, before: int) -> int | None:
    size = func.length(changes.c.added) + func.length(changes.c.removed)
    oldest = select(changes.c.version, changes.c.at, size).where(changes.c.dataset == dataset)
    last, total = None, 0
    with db.snapshot() as conn:
        for version, at, length in conn.execute(
            oldest.order_by(changes.c.version).limit(2000)
        ).all():
            if at >= before or total > 4 << 20:
                break
            last, total = version, total + length
    return last
