"""The change log. Every change to a dataset is one transaction that appends one entry."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from heatlink import times
from heatlink.errors import NotFound
from heatlink.graph.links import NO_LINKS, Links
from heatlink.store.change import Change
from heatlink.store.database import Database
from heatlink.store.tables import changes, datasets

_LOCK = (
    select(*datasets.c["id", "version", "user_keys", "item_keys", "link_count", "settings"])
    .add_columns(datasets.c.links_added)
    .where(datasets.c.key == bindparam("dataset"), ~datasets.c.deleted)
    .with_for_update()
)
_ADVANCE = update(datasets).where(datasets.c.key == bindparam("dataset"))
_APPEND = insert(changes)
_SINCE = (
    select(*changes.c["version", "entry"])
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
        self.links_added: int = row.links_added
        self.settings: dict[str, Any] = row.settings
        self.created: dict[str, dict[int, str]] = {"users": {}, "items": {}}
        """The ids that got their keys in this edit."""
        self._gathered: dict[str, Any] = {}
        self._columns: dict[str, Any] = {}
        self.changed_at = 0
        self.sealed: Change | None = None
        """The entry that gave the dataset `version`, if this edit made it."""

    @property
    def user_keys(self) -> int:
        return self.next_key["users"]

    @property
    def item_keys(self) -> int:
        return self.next_key["items"]

    def record_keys(self, table: str, keys: Sequence[int]) -> None:
        if keys:
            self._gathered[table] = np.append(self._gathered.get(table, NO_LINKS.pairs), keys)

    def record_links(self, **fields: Links) -> None:
        """Add to fields of the `Change`."""
        for name, links in fields.items():
            if len(links):
                self._gathered[name] = Links.joined([self._gathered.get(name, NO_LINKS), links])

    def configure(self, settings: dict[str, Any]) -> None:
        if settings != self.settings:
            self._columns["settings"] = self.settings = settings

    def seal(self) -> int:
        """Append what has been gathered, if anything, and return the version."""
        if self._gathered or self._columns:
            self.version += 1
            place, at = {"dataset": self.dataset, "version": self.version}, times.now()
            counts = {"user_keys": self.user_keys, "item_keys": self.item_keys}
            counts |= {"link_count": self.link_count, "links_added": self.links_added}
            self.conn.execute(_ADVANCE, place | counts | self._columns | {"changed_at": at})
            self.sealed, self.changed_at = Change(**self._gathered), at
            self.conn.execute(_APPEND, place | {"entry": self.sealed.encoded(), "at": at})
            self._gathered, self._columns = {}, {}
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
    return [Change.decoded(row.entry) for row in rows]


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
    size = func.length(changes.c.entry)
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
