"""The `links` table."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, select

from heatlink.arrays import Array
from heatlink.graph.links import NO_LINKS, Links, paired
from heatlink.store import ids
from heatlink.store.bulk import FIELDS
from heatlink.store.datasets import DatasetRow
from heatlink.store.dialect import Dialect
from heatlink.store.log import Edit
from heatlink.store.tables import items, links, users
from heatlink.times import NO_TIME


def add(edit: Edit, given: Links, first_new_user: int = 1 << 30) -> Array:
    """Store links, or widen their times, and return the pairs that are new.

    Users from the key `first_new_user` on are known to have no links yet.
    """
    new = written = given = given.merged()
    possible = given.pairs[: given.pairs.searchsorted(paired(first_new_user, 0))]
    stored = (
        edit.dialect.find_links(edit.conn, edit.dataset, possible) if len(possible) else NO_LINKS
    )
    if len(stored):
        stored, is_new = stored.merged(), np.ones(len(given), bool)
        is_new[given.pairs.searchsorted(stored.pairs)] = False
        widened = Links.joined([stored, given[~is_new]]).merged()
        differs = widened.differs_from(stored)
        new, stored, widened = given[is_new], stored[differs], widened[differs]
        written = Links.joined([new, widened])
        if len(stored):
            edit.dialect.delete_links(edit.conn, edit.dataset, stored)
            edit.record_links(replaced=stored, replacing=widened)
    insert(edit.dialect, edit.conn, edit.dataset, written)
    edit.record_links(added=new)
    edit.link_count += len(new)
    edit.links_added += len(new)
    return new.pairs


def insert(dialect: Dialect, conn: Connection, dataset: int, batch: Links) -> None:
    """Links with no time go in apart, so that their times are NULL."""
    is_timed = batch.last_at != NO_TIME
    parts = (
        [(batch, FIELDS)] if is_timed.all() else [(batch[is_timed], FIELDS), (batch[~is_timed], ())]
    )
    for part, fields in parts:
        if len(part):
            columns = {"user_key": part.users, "item_key": part.items}
            dialect.insert_links(
                conn, dataset, columns | {name: getattr(part, name) for name in fields}
            )


def find(edit: Edit, pairs: Array) -> Links:
    return edit.dialect.find_links(edit.conn, edit.dataset, np.unique(pairs))


def of_users(edit: Edit, keys: range) -> Links:
    return edit.dialect.scan_links(edit.conn, edit.dataset, keys, FIELDS)


def remove(edit: Edit, stored: Links) -> int:
    """Delete links that were just read in this transaction, and return their number."""
    if len(stored):
        edit.dialect.delete_links(edit.conn, edit.dataset, stored)
        edit.record_links(removed=stored)
        edit.link_count -= len(stored)
        ids.delete_unlinked_users(edit, np.unique(stored.users).tolist())
    return len(stored)


def user_ranges(user_keys: int, link_count: int, links_each: int) -> Iterator[range]:
    step = max(user_keys * links_each // max(link_count, 1), 1)
    return (range(start, min(start + step, user_keys)) for start in range(0, user_keys, step))


def scan(
    dialect: Dialect, conn: Connection, dataset: DatasetRow, fields: Sequence[str] = FIELDS
) -> Iterator[Links]:
    """Every link, some users at a time."""
    for keys in user_ranges(dataset.user_keys, dataset.link_count, 250_000):
        yield dialect.scan_links(conn, dataset.key, keys, fields)


def page_of_user(
    conn: Connection, dataset: int, user: str, after: int, limit: int
) -> Sequence[Any]:
    """Rows of (item key, item id, title, hidden, first time, last time), by item key."""
    key = select(users.c.key).where(users.c.dataset == dataset, users.c.id == user)
    own = (items.c.dataset == dataset, items.c.key == links.c.item_key)
    item = [
        select(column).where(*own).scalar_subquery() for column in items.c["id", "title", "hidden"]
    ]
    query = (
        select(links.c.item_key, *item, links.c.first_at, links.c.last_at)
        .where(links.c.dataset == dataset, links.c.user_key == key.scalar_subquery())
        .where(links.c.item_key > after)
        .order_by(links.c.item_key)
        .limit(limit)
    )
    return conn.execute(query).all()
