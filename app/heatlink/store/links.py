"""The `links` table. In arrays a link is a row of (pair, first time, last time)."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, select

from heatlink.arrays import Array
from heatlink.graph.pairs import item_of, paired, user_of
from heatlink.store import ids
from heatlink.store.datasets import DatasetRow
from heatlink.store.dialect import Dialect
from heatlink.store.log import Edit
from heatlink.store.tables import items, links, users
from heatlink.times import NO_TIME

BOTH_TIMES = ("first_at", "last_at")
AS_LOGGED = slice(None, None, 2)  # a link's pair and last time
_NEVER = np.iinfo(np.int64).max


def merge_repeats(rows: Array) -> Array:
    """One row a pair, in order, with its earliest first and its latest last time."""
    if (rows[1:, 0] > rows[:-1, 0]).all():
        return rows
    pairs, first, last = rows[np.argsort(rows[:, 0], kind="stable")].T
    starts = np.flatnonzero(np.append(True, pairs[1:] != pairs[:-1]))
    first = np.minimum.reduceat(np.where(first == NO_TIME, _NEVER, first), starts)
    first[first == _NEVER] = NO_TIME
    return np.column_stack((pairs[starts], first, np.maximum.reduceat(last, starts)))


def add(edit: Edit, rows: Array, first_new_user: int = 1 << 30) -> Array:
    """Store links, or widen their times, and return the pairs that are new.

    Users from the key `first_new_user` on are known to have no links yet.
    """
    rows = merge_repeats(rows)
    possible = rows[: rows[:, 0].searchsorted(paired(first_new_user, 0)), 0]
    stored = (
        edit.dialect.find_links(edit.conn, edit.dataset, possible) if len(possible) else rows[:0]
    )
    new = written = rows
    if len(stored):
        stored = merge_repeats(stored)
        places = rows[:, 0].searchsorted(stored[:, 0])
        widened = merge_repeats(np.concatenate((stored, rows[places])))
        differs = (widened != stored).any(axis=1)
        new, stored, widened = np.delete(rows, places, axis=0), stored[differs], widened[differs]
        written = np.concatenate((new, widened))
        if len(stored):
            edit.dialect.delete_links(edit.conn, edit.dataset, stored[:, 0])
            edit.record("retimed", np.column_stack((stored[:, AS_LOGGED], widened[:, 2])))
    insert(edit.dialect, edit.conn, edit.dataset, written)
    edit.record("added", new[:, AS_LOGGED])
    edit.link_count += len(new)
    return new[:, 0]


def insert(dialect: Dialect, conn: Connection, dataset: int, rows: Array) -> None:
    untimed = rows[:, 2] == NO_TIME
    for part in (rows[untimed, :1], rows[~untimed]):
        if len(part):
            columns = np.column_stack((user_of(part[:, 0]), item_of(part[:, 0]), part[:, 1:]))
            dialect.insert_links(conn, dataset, columns)


def find(edit: Edit, pairs: Array) -> Array:
    return edit.dialect.find_links(edit.conn, edit.dataset, np.unique(pairs))


def of_users(edit: Edit, keys: range) -> Array:
    return edit.dialect.scan_links(edit.conn, edit.dataset, keys, BOTH_TIMES)


def remove(edit: Edit, stored: Array) -> int:
    """Delete links that were just read in this transaction, and return their number."""
    if len(stored):
        edit.dialect.delete_links(edit.conn, edit.dataset, stored[:, 0])
        edit.record("removed", stored[:, AS_LOGGED])
        edit.link_count -= len(stored)
        ids.delete_unlinked_users(edit, np.unique(user_of(stored[:, 0])).tolist())
    return len(stored)


def user_ranges(user_keys: int, link_count: int, links_each: int) -> Iterator[range]:
    step = max(user_keys * links_each // max(link_count, 1), 1)
    return (range(start, min(start + step, user_keys)) for start in range(0, user_keys, step))


def scan(
    dialect: Dialect, conn: Connection, dataset: DatasetRow, columns: Sequence[str]
) -> Iterator[Array]:
    """Every link, as rows of the pair and then `columns`, some users at a time."""
    for keys in user_ranges(dataset.user_keys, dataset.link_count, 250_000):
        yield dialect.scan_links(conn, dataset.key, keys, columns)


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
