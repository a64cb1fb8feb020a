"""The `links` table."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Column, Connection, Select, select

from heatlink.arrays import Array
from heatlink.graph.events import tally
from heatlink.graph.links import NO_LINKS, TRAITS, Links, paired
from heatlink.store import events, ids
from heatlink.store.bulk import TIMES
from heatlink.store.datasets import DatasetRow
from heatlink.store.dialect import Dialect
from heatlink.store.log import Edit
from heatlink.store.tables import items, links, users
from heatlink.times import NO_TIME


def add(edit: Edit, given: Links, first_new_user: int = 1 << 30, inner: Links = NO_LINKS) -> Array:
    """Store events, or links with their `inner` events, and return the pairs that are new.

    Users from the key `first_new_user` on are known to have no links yet.
    """
    rows = Links.joined([given, inner])
    new = written = rows.merged()
    possible = new.pairs[: new.pairs.searchsorted(paired(first_new_user, 0))]
    stored = _find_distinct(edit, possible).merged()
    if len(stored) or len(new) < len(rows):
        written = _merged_and_counted(edit, stored, rows, new)
        places = written.pairs.searchsorted(stored.pairs)
        is_written = np.ones(len(written), bool)
        is_written[places] = False
        new, differs = written[is_written], written[places].differs_from(stored)
        is_written[places] = differs
        if differs.any():
            edit.dialect.delete_links(edit.conn, edit.dataset, stored[differs])
            edit.record_links(replaced=stored[differs], replacing=written[places[differs]])
        written = written[is_written]
    if unused := written.traits.keys() - set(edit.settings["link_traits"]):
        used = sorted([*edit.settings["link_traits"], *unused])
        edit.configure(edit.settings | {"link_traits": used})
    insert(edit.dialect, edit.conn, edit.dataset, written)
    edit.record_links(added=new)
    edit.link_count += len(new)
    edit.links_added += len(new)
    return new.pairs


def _merged_and_counted(edit: Edit, stored: Links, rows: Links, spans: Links) -> Links:
    """`spans` is `rows`, merged. The new inner events are stored."""
    spans = spans[spans.pairs.searchsorted(stored.pairs)]
    is_entered = (spans.first_at < stored.last_at) & (spans.last_at > stored.first_at)
    rows = Links.joined([stored, rows])
    merged = rows.merged()
    places = merged.pairs.searchsorted(rows.pairs)
    is_repeated = np.bincount(places) > 1
    found = tally(rows[is_repeated[places]], events.of_links(edit, stored[is_entered]))
    events.add(edit, found.inner)
    counts = merged.column("count").copy()
    counts[is_repeated] = found.counts
    return Links.of(
        merged.pairs, merged.last_at, merged.first_at, **merged.traits | {"count": counts}
    )


def insert(dialect: Dialect, conn: Connection, dataset: int, batch: Links) -> None:
    """Links with no time go in apart, so that their times are NULL."""
    is_timed = batch.last_at != NO_TIME
    parts = (
        [(batch, TIMES)] if is_timed.all() else [(batch[is_timed], TIMES), (batch[~is_timed], ())]
    )
    for part, fields in parts:
        if len(part):
            columns = {"user_key": part.users, "item_key": part.items} | part.traits
            columns |= {name: part.column(name) for name in fields}
            dialect.insert_numbers(conn, links, dataset, columns)


def find(edit: Edit, pairs: Array) -> Links:
    return _find_distinct(edit, np.unique(pairs))


def _find_distinct(edit: Edit, pairs: Array) -> Links:
    fields = _fields(edit.settings)
    return (
        edit.dialect.find_links(edit.conn, edit.dataset, pairs, fields) if len(pairs) else NO_LINKS
    )


def of_users(edit: Edit, keys: range) -> Links:
    return edit.dialect.scan_links(edit.conn, edit.dataset, keys, _fields(edit.settings))


def _fields(settings: dict[str, Any]) -> list[str]:
    return [*TIMES, *settings["link_traits"]]


def any_has_kind(edit: Edit, mask: int) -> bool:
    having = links.c.dataset == edit.dataset, links.c.kinds.bitwise_and(mask) != 0
    return edit.conn.execute(select(links.c.kinds).where(*having).limit(1)).first() is not None


def remove(edit: Edit, stored: Links) -> int:
    """Delete links that were just read in this transaction, and return their number."""
    if len(stored):
        edit.dialect.delete_links(edit.conn, edit.dataset, stored)
        events.remove(edit, stored)
        edit.record_links(removed=stored)
        edit.link_count -= len(stored)
        ids.delete_unlinked_users(edit, np.unique(stored.users).tolist())
    return len(stored)


def user_ranges(user_keys: int, link_count: int, links_each: int) -> Iterator[range]:
    step = max(user_keys * links_each // max(link_count, 1), 1)
    return (range(start, min(start + step, user_keys)) for start in range(0, user_keys, step))


def scan(
    dialect: Dialect,
    conn: Connection,
    dataset: DatasetRow,
    wanted: Sequence[str] | None = None,
    stride: int = 1,
) -> Iterator[Links]:
    """Every link, some users at a time, with all its fields or the `wanted` ones. A `stride` of n
    reads only every n-th group of users."""
    fields = [name for name in _fields(dataset.settings) if wanted is None or name in wanted]
    for keys in [*user_ranges(dataset.user_keys, dataset.link_count, 250_000)][::stride]:
        yield dialect.scan_links(conn, dataset.key, keys, fields)


def page_of_user(
    conn: Connection, dataset: int, user: str, after: int, limit: int
) -> Sequence[Any]:
    """A user's links with their item's `key`, in its order."""
    key = select(users.c.key).where(users.c.dataset == dataset, users.c.id == user)
    own = links.c.user_key == key.scalar_subquery(), links.c.item_key > after
    return conn.execute(_named(dataset, links.c.item_key).where(*own).limit(limit)).all()


def page_of_item(
    conn: Connection, dataset: int, item: int, holders: Array, limit: int
) -> Sequence[Any]:
    """An item's links with their user's `key`. Some of the ascending `holders` may have none."""
    query, rows = _named(dataset, links.c.user_key).where(links.c.item_key == item), list[Any]()
    while len(rows) < limit and len(holders):
        some, holders = np.split(holders, [limit - len(rows)])
        rows += conn.execute(query.where(links.c.user_key.in_(some.tolist())))
    return rows


def _named(dataset: int, key: Column[int]) -> Select[*tuple[Any, ...]]:
    def looked_up(column: Column[Any], by: Column[int], name: str) -> Any:
        own = column.table.c.dataset == dataset, column.table.c.key == by
        return select(column).where(*own).scalar_subquery().label(name)

    item = [
        looked_up(column, links.c.item_key, column.name) for column in items.c["title", "hidden"]
    ]
    ids_ = (
        looked_up(users.c.id, links.c.user_key, "user"),
        looked_up(items.c.id, links.c.item_key, "item"),
    )
    query = select(key.label("key"), *ids_, *item, *links.c[*TIMES, *TRAITS])
    return query.where(links.c.dataset == dataset).order_by(key)
