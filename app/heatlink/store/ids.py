"""The `users` and `items` tables: outside ids, their keys, and the items' catalogue fields."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import orjson
from sqlalchemy import (
    Connection,
    Executable,
    Table,
    Text,
    bindparam,
    cast,
    delete,
    func,
    or_,
    select,
    update,
)

from heatlink.errors import Conflict
from heatlink.schemas.datasets import MAX_ATTRIBUTES_BYTES
from heatlink.store.log import Edit
from heatlink.store.tables import items, users

MAX_KEYS = 1 << 30
PAGE = 10_000


class Details(NamedTuple):
    """An item's catalogue fields. False, an empty value and none are all stored as none."""

    title: str | None = None
    categories: Sequence[str] | None = None
    hidden: bool | None = None
    attributes: dict[str, Any] | None = None
    missing: bool | None = None
    """Whether it is hidden only because an import with `missing=hide` lacked it."""

    def updated(self, fields: Mapping[str, Any]) -> Details:
        """Fields are replaced, but attributes merge key by key. None clears a field or a key.

        An item that is no longer `missing` is shown again.
        """
        if "hidden" in fields:
            fields = {"missing": None, **fields}
        elif self.missing and fields.get("missing") is False:
            fields = {"hidden": None, **fields}
        if (changes := fields.get("attributes")) is not None:
            merged = (self.attributes or {}) | changes
            kept = {
                key: value for key, value in merged.items() if changes.get(key, True) is not None
            }
            fields = {**fields, "attributes": kept}
        return self._replace(**{name: value or None for name, value in fields.items()})


NO_DETAILS = Details()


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
        created = dict(zip(fresh, new, strict=True))
        edit.dialect.insert_ids(edit.conn, table, edit.dataset, created)
        edit.next_key[table.name] = fresh.stop
        edit.record_keys(table.name, fresh)
        edit.created[table.name] |= created
        keys.update(zip(new, fresh, strict=True))
    return keys


def id_pages(
    conn: Connection, table: Table, dataset: int, keys: Sequence[int]
) -> Iterator[dict[int, str]]:
    """The ids of those of the ascending `keys` that exist."""
    for ((found, ids),) in _pages(conn, table, dataset, keys, details=False):
        if found:
            yield dict(zip(orjson.loads(f"[{found}]"), ids.split("\n"), strict=True))


def detail_pages(
    conn: Connection, dataset: int, keys: Sequence[int]
) -> Iterator[dict[int, Details]]:
    """The details of those of the ascending `keys` that have any."""
    for rows in _pages(conn, items, dataset, keys, details=True):
        yield {row[0]: Details._make(row[1:]) for row in rows}


def read_ids(conn: Connection, table: Table, dataset: int, keys: Sequence[int]) -> dict[int, str]:
    return _merged(id_pages(conn, table, dataset, keys))


def read_details(conn: Connection, dataset: int, keys: Sequence[int]) -> dict[int, Details]:
    return _merged(detail_pages(conn, dataset, keys))


def _merged(pages: Iterable[dict[int, Any]]) -> dict[int, Any]:
    return {key: value for page in pages for key, value in page.items()}


def _pages(
    conn: Connection, table: Table, dataset: int, keys: Sequence[int], details: bool
) -> Iterator[Sequence[Any]]:
    for start in range(0, len(keys), PAGE):
        page = keys[start : start + PAGE]
        is_range = page[-1] - page[0] == len(page) - 1
        values = {"low": page[0], "high": page[-1]} if is_range else {"keys": page}
        query = _page_query(table, details, is_range)
        yield conn.execute(query, {"dataset": dataset, **values}).all()


@cache
def _page_query(table: Table, details: bool, is_range: bool) -> Executable:
    key = table.c.key
    if details:
        fields = table.c[Details._fields]
        query = select(key, *fields).where(or_(*(field.is_not(None) for field in fields)))
    else:  # one text reads many times faster than a row for each id, and no id has a line break
        query = select(
            func.aggregate_strings(cast(key, Text), ","), func.aggregate_strings(table.c.id, "\n")
        )
    among = (
        key.between(bindparam("low"), bindparam("high"))
        if is_range
        else key.in_(bindparam("keys", expanding=True))
    )
    return query.where(table.c.dataset == bindparam("dataset"), among)


class Described(NamedTuple):
    added: int
    updated: int
    oversized: list[str]
    """Items that were left as they are, since their attributes would outgrow the limit."""


def describe_items(edit: Edit, updates: Sequence[tuple[str, Mapping[str, Any]]]) -> Described:
    """Apply pairs of an item's id and the fields to set, in order. New items are created."""
    first_new = edit.item_keys
    keys = ensure_keys(edit, items, (id_ for id_, _ in updates))
    stored = read_details(edit.conn, edit.dataset, sorted(keys.values()))
    updated, oversized = dict(stored), []
    for id_, fields in updates:
        after = updated.get(keys[id_], NO_DETAILS).updated(fields)
        if fields.get("attributes") and len(orjson.dumps(after.attributes)) > MAX_ATTRIBUTES_BYTES:
            oversized.append(id_)
        else:
            updated[keys[id_]] = after
    changed = {  # compared as text, since as values 1 and true would be equal
        key: after
        for key, after in updated.items()
        if repr(after) != repr(stored.get(key, NO_DETAILS))
    }
    write_details(edit.conn, edit.dataset, changed)
    edit.record_keys("items", list(changed))
    return Described(edit.item_keys - first_new, sum(key < first_new for key in changed), oversized)


def visible_items(edit: Edit, ids: Iterable[str]) -> set[str]:
    """Those of the items that exist and are not hidden."""
    rows = edit.dialect.lookup(edit.conn, items, edit.dataset, "id", list(ids), "id, hidden")
    return {id_ for id_, hidden in rows if not hidden}


def all_visible_items(conn: Connection, dataset: int) -> Iterable[str]:
    return conn.scalars(
        select(items.c.id).where(items.c.dataset == dataset, items.c.hidden.is_not(True))
    )


def write_details(conn: Connection, dataset: int, details: Mapping[int, Details]) -> None:
    if details:
        own = (items.c.dataset == dataset, items.c.key == bindparam("item"))
        rows = [found._asdict() | {"item": key} for key, found in details.items()]
        conn.execute(update(items).where(*own), rows)


def delete_item(edit: Edit, key: int) -> None:
    edit.conn.execute(delete(items).where(items.c.dataset == edit.dataset, items.c.key == key))
    edit.record_keys("items", [key])


_HAS_LINKS = (
    "EXISTS (SELECT 1 FROM links WHERE links.dataset = users.dataset AND user_key = users.key)"
)


def delete_unlinked_users(edit: Edit, keys: Sequence[int]) -> None:
    """A user is nothing but links, so the id goes with the last one."""
    rows = edit.dialect.lookup(edit.conn, users, edit.dataset, "key", keys, f"key, {_HAS_LINKS}")
    if unlinked := [key for key, linked in rows if not linked]:
        own = (users.c.dataset == edit.dataset, users.c.key == bindparam("user"))
        edit.conn.execute(delete(users).where(*own), [{"user": key} for key in unlinked])
        edit.record_keys("users", unlinked)
