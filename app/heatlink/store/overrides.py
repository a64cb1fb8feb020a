"""Edits that an earlier import must not undo.

An import counts as of the moment when it was accepted, however much later it runs. So an edit that
deletes, merges or replaces something leaves a note for each unfinished import of its dataset, and
the import treats its remaining rows as that edit would have.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, bindparam, func, insert, select

from heatlink.store.jobs import IS_UNFINISHED_IMPORT
from heatlink.store.log import Edit
from heatlink.store.tables import jobs, overrides
from heatlink.times import NO_TIME

Kind = Literal[
    "user_deleted",  # of a user
    "user_merged",  # of a visitor; the detail is the user whom they became
    "link_deleted",  # of a user; the detail is the item
    "item_deleted",  # of an item
    "item_updated",  # of an item; the detail is the path of a field that was set
    "old_links_deleted",  # of nothing; the detail is the time before which they went
]

CREATED = "created"  # in place of a field's path

_LAST_POSITION = select(func.max(overrides.c.position)).where(overrides.c.job == jobs.c.id)
_IMPORTS = select(jobs.c.id, func.coalesce(_LAST_POSITION.scalar_subquery(), 0)).where(
    IS_UNFINISHED_IMPORT, jobs.c.dataset == bindparam("dataset")
)


def note(edit: Edit, kind: Kind, changes: Iterable[tuple[str, str]]) -> None:
    """`changes` are pairs of a subject's id and a detail."""
    if imports := edit.conn.execute(_IMPORTS, {"dataset": edit.dataset}).all():
        changes = list(changes)
        rows = [
            {"job": job, "position": position, "kind": kind}
            | {"subject": _digest(job, subject), "detail": detail}
            for job, last in imports
            for position, (subject, detail) in enumerate(changes, last + 1)
        ]
        if rows:
            edit.conn.execute(insert(overrides), rows)


def paths_of(fields: Mapping[str, Any]) -> Iterator[str]:
    """What an update of an item sets: whole fields, and single attributes."""
    for name, value in fields.items():
        if name == "attributes" and value is not None:
            yield from map(_attribute_path, value)
        else:
            yield name


def _attribute_path(key: str) -> str:
    return f"attributes.{key!r}"


def _digest(job: str, id_: str) -> str:
    """A subject is stored so, since the id of an erased user must not stay."""
    return hashlib.sha256(f"{job}:{id_}".encode()).hexdigest()


class Fate(NamedTuple):
    """What has become of one user in the file."""

    user: str | None
    """Whose links they are now: nobody's, if the user has been deleted."""
    unlinked: set[str]
    """The items whose links to the user have been deleted."""


class Overrides:
    """One import's notes so far."""

    def __init__(self, job: str) -> None:
        self._job, self._position = job, 0
        self._of_users: defaultdict[str, list[tuple[Kind, int, str]]] = defaultdict(list)
        self._deleted_items: set[str] = set()
        self._updated_fields: defaultdict[str, set[str]] = defaultdict(set)
        self.oldest_kept = NO_TIME
        """Links last seen before this time have been deleted."""

    def catch_up(self, conn: Connection) -> None:
        """Call with the dataset locked, so that no note is missed."""
        later = (overrides.c.job == self._job, overrides.c.position > self._position)
        query = select(*overrides.c["position", "kind", "subject", "detail"]).where(*later)
        for position, kind, subject, detail in conn.execute(query.order_by("position")):
            if kind == "item_deleted":
                self._deleted_items.add(subject)
            elif kind == "item_updated":
                self._updated_fields[subject].add(detail)
            elif kind == "old_links_deleted":
                self.oldest_kept = max(self.oldest_kept, int(detail))
            else:
                self._of_users[subject].append((kind, position, detail))
            self._position = position

    @property
    def concern_users(self) -> bool:
        return bool(self._of_users)

    @property
    def deleted_item_count(self) -> int:
        return len(self._deleted_items)

    def is_item_deleted(self, item: str) -> bool:
        return bool(self._deleted_items) and _digest(self._job, item) in self._deleted_items

    def may_hide(self, item: str) -> bool:
        """False for an item that has since been created, or been shown or hidden by hand."""
        paths = self._updated_fields and self._updated_fields.get(_digest(self._job, item))
        return not paths or paths.isdisjoint({CREATED, "hidden"})

    def fields_not_set_since(self, item: str, fields: dict[str, Any]) -> dict[str, Any]:
        if not (
            self._updated_fields and (paths := self._updated_fields.get(_digest(self._job, item)))
        ):
            return fields
        kept = {name: value for name, value in fields.items() if name not in paths}
        if attributes := kept.get("attributes"):
            kept["attributes"] = {
                key: value for key, value in attributes.items() if _attribute_path(key) not in paths
            }
        return kept

    def fate_of(self, user: str, since: int = 0) -> Fate:
        """Follow a user through the edits after the position `since`, from merge to merge."""
        unlinked = set()
        for kind, position, detail in self._of_users.get(_digest(self._job, user), ()):
            if position <= since:
                continue
            if kind == "link_deleted":
                unlinked.add(detail)
            elif kind == "user_merged":
                merged = self.fate_of(detail, position)
                return Fate(merged.user, unlinked | merged.unlinked)
            else:
                return Fate(None, unlinked)
        return Fate(user, unlinked)
