"""The `users` and `items` tables: outside ids, their keys, and the items' catalogue fields."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Connection, Executable, Table, bindparam, delete, select, update

from heatlink.errors import Conflict
from heatlink.store.log import Edit
from heatlink.store.tables import items, users

MAX_KEYS = 1 << 30
ITEM_FIELDS = ("title", "categories", "hidden", "attributes")
PAGE = 10_000


def find_keys(edit: Edit, table: Table, ids: Iterable[str]) -> dict[str, int]:
    return dict(edit.dialect.lookup(edit.conn, table, edit.dataset, "id", list(ids), "id, key"))


def ensure_keys(edit: Edit, table: Table, ids: Iterable[str]) -> dict[str, int]:
    """Each id's key. New ids get keys in the order of their first appearance."""
    distinct = dict.fromkeys(ids)
    keys = find_keys(edit, table, distinct)
    if new := [id_ for id_ in distinct if id_ not in keys]:
        fresh = range(edit.next_key[table.name], edit.next_key[table.name] + len(new))
        if fresh.stop > MAX_KEYS:
            raise Conflict(f"The dataset has had {MAX_KEYS:,} {table.name}. Start a new one.")
        edit.dialect.insert_ids(edit.conn, table, edit.dataset, fresh.start, new)
        edit.next_key[table.name] = fresh.stop
        edit.record(table.name, fresh)
        keys.update(zip(new, fresh, strict=True))
    return keys


def read_rows(conn: Connection, table: Table, dataset: int, keys: Sequence[int]) -> Iterator[Any]:
    """Rows of (key, id, fields...) for those of the ascending `keys` that exist."""
    for start in range(0, len(keys), PAGE):
        page = keys[start : start + PAGE]
        is_range = page[-1] - page[0] == len(page) - 1
        values = {"low": page[0], "high": page[-1]} if is_range else {"keys": page}
        yield from conn.execute(_rows_query(table, is_range), {"dataset": dataset, **values}).all()


@cache
def _rows_query(table: Table, is_range: bool) -> Executable:
    key = table.c.key
    among = (
        key.between(bindparam("low"), bindparam("high"))
        if is_range
        else key.in_(bindparam("keys", expanding=True))
    )
    return (
        select(*list(table.c)[1:])
        .where(table.c.dataset == bindparam("dataset"), among)
        .order_by(key)
    )


def describe_items(edit: Edit, fields: Mapping[str, Mapping[str, Any]]) -> int:
    """Set the given fields of each item, and return how many of the items are new."""
    first_new = edit.next_key["items"]
    keys = ensure_keys(edit, items, fields)
    rows = []
    for row in read_rows(edit.conn, items, edit.dataset, sorted(keys.values())):
        stored = dict(zip(ITEM_FIELDS, row[2:], strict=True))
        # False, an empty list and no value mean the same, and are stored alike.
        wanted = stored | {name: value or None for name, value in fields[row.id].items()}
        if repr(wanted) != repr(stored):  # as values, 1 and true would be equal
            rows.append(wanted | {"item": row.key})
    if rows:
        own = (items.c.dataset == edit.dataset, items.c.key == bindparam("item"))
        edit.conn.execute(update(items).where(*own), rows)
        edit.record("items", [row["item"] for row in rows])
    return edit.next_key["items"] - first_new


def delete_item(edit: Edit, key: int) -> None:
    edit.conn.execute(delete(items).where(items.c.dataset == edit.dataset, items.c.key == key))
    edit.record("items", [key])


_HAS_LINKS = (
    "EXISTS (SELECT 1 FROM links WHERE links.dataset = users.dataset AND user_key = users.key)"
)


def delete_unlinked_users(edit: Edit, keys: Sequence[int]) -> None:
    """A user is nothing but links, so the id goes with the last one."""
    rows = edit.dialect.lookup(edit.conn, users, edit.dataset, "key", keys, f"key, {_HAS_LINKS}")
    if unlinked := [key for key, linked in rows if not linked]:
        own = (users.c.dataset == edit.dataset, users.c.key == bindparam("user"))
        edit.conn.execute(delete(users).where(*own), [{"user": key} for key in unlinked])
        edit.record("users", unlinked)
