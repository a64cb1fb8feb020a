"""Writing a part of an imported file, without undoing what has been edited since its upload."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, Table

from heatlink.arrays import Array
from heatlink.errors import Invalid
from heatlink.formats.tables.items import Items
from heatlink.formats.tables.links import LinkRows
from heatlink.graph.kinds import Kinds
from heatlink.graph.links import Links, paired
from heatlink.store import ids, links, tables
from heatlink.store.log import Edit
from heatlink.store.overrides import Overrides
from heatlink.times import NO_TIME

UNKNOWN, DELETED = -1, -2  # in place of an item's key


class Written(NamedTuple):
    counts: dict[str, int]
    """To add to the result's fields."""
    skipped: dict[str, int]
    """Rows by reason."""


class ItemSteps:
    """The file's items come first. With `missing=hide`, the keys of all stored items follow."""

    def __init__(
        self, items: Items, overrides: Overrides, is_export: bool, keys_to_check: int = 0
    ) -> None:
        self._items, self._overrides, self._is_export = items, overrides, is_export
        self._ids = list(items)
        self.total = len(items) + keys_to_check

    def write(self, edit: Edit, part: slice) -> Written:
        overrides, given = self._overrides, {id_: self._items[id_] for id_ in self._ids[part]}
        overrides.catch_up(edit.conn)
        if self._is_export:
            _clear_other_attributes(edit, given)
        updates = [
            (id_, overrides.fields_not_set_since(id_, fields) | {"missing": False})
            for id_, fields in given.items()
            if not overrides.is_item_deleted(id_)
        ]
        added, updated, oversized = ids.describe_items(edit, updates)
        keys = range(max(part.start - len(self._ids), 0), part.stop - len(self._ids))
        counts = {"added": added, "existing": len(updates) - added - len(oversized)}
        counts |= {"updated": updated, "hidden": self._hide_missing(edit, keys)}
        skipped = {
            "item_deleted": len(given) - len(updates),
            "attributes_too_large": len(oversized),
        }
        return Written(counts, {reason: count for reason, count in skipped.items() if count})

    def count_missing(self, conn: Connection, dataset: int) -> int:
        """The visible items that the file lacks. A file that lacks them all is the wrong one."""
        found = Counter(id_ in self._items for id_ in ids.all_visible_items(conn, dataset))
        if found[False] and not found[True]:
            raise Invalid(
                f"The file has none of the {found[False]:,} visible items, so missing=hide would "
                "hide them all. Check item_column. To replace a catalogue, import it once without "
                "missing, and then with it."
            )
        return found[False]

    def _hide_missing(self, edit: Edit, keys: range) -> int:
        named = ids.read_ids(edit.conn, tables.items, edit.dataset, keys).values()
        lacking = [i for i in named if i not in self._items and self._overrides.may_hide(i)]
        shown = ids.visible_items(edit, lacking) if lacking else ()
        ids.describe_items(edit, [(id_, {"hidden": True, "missing": True}) for id_ in shown])
        return len(shown)


def _clear_other_attributes(edit: Edit, items: Items) -> None:
    """An export has all of an item's attributes, so importing it restores them exactly."""
    named = {key: id_ for id_, key in ids.find_keys(edit, tables.items, items).items()}
    for key, stored in ids.read_details(edit.conn, edit.dataset, sorted(named)).items():
        fields = items[named[key]]
        fields["attributes"] = dict.fromkeys(stored.attributes or ()) | (
            fields.get("attributes") or {}
        )


class LinkSteps:
    """Writes user by user, so that the table's index grows at its end.

    A user or an item is created with its first link, so a cancelled import leaves none unlinked.
    A code is a place in the file's list of user ids or of item ids.
    """

    def __init__(self, found: LinkRows, overrides: Overrides) -> None:
        self._found, self._overrides = found, overrides
        self._order = _by_user(found.users)
        self.total = len(found.users)
        self._item_keys = np.full(len(found.item_ids), UNKNOWN)
        """By code, kept from step to step."""
        self._deleted_item_count = 0

    def write(self, edit: Edit, part: slice) -> Written:
        found, rows, skipped = self._found, self._order[part], dict[str, int]()
        self._overrides.catch_up(edit.conn)
        is_kept = np.ones(len(rows), bool)
        owners, reasons = self._apply_overrides(rows)
        for reason, applies in reasons.items():
            if count := int(np.count_nonzero(applies & is_kept)):
                skipped[reason], is_kept = count, is_kept & ~applies
        rows, first_new_user = rows[is_kept], edit.user_keys
        codes, places = np.unique(found.users[rows], return_inverse=True)
        names = [owners.get(code) or found.user_ids[code] for code in codes.tolist()]
        user_keys = _keys(edit, tables.users, names)[places]
        pairs = paired(user_keys, self._keys_of_items(edit, found.items[rows]))
        first, last = found.first[rows], found.last[rows]
        traits = found.traits.of_rows(rows).columns(Kinds(edit.settings["kinds"]))
        traits["count"] = np.maximum(traits.get("count", 1), 1 + (first < last))
        batch = Links.of(pairs, last, first, **traits)
        added, blocks = len(links.add(edit, batch, first_new_user)), int(batch.are_blocks.sum())
        return Written({"added": added, "existing": len(rows) - added, "blocks": blocks}, skipped)

    def _apply_overrides(self, rows: Array) -> tuple[dict[int, str], dict[str, Array]]:
        """The ids that merged visitors now have, by code; and the rows to skip, by reason."""
        found, overrides, owners = self._found, self._overrides, {}
        users, items, last = found.users[rows], found.items[rows], found.last[rows]
        is_erased = np.zeros(len(rows), bool)
        is_unlinked = (last != NO_TIME) & (last < overrides.oldest_kept)
        for code in np.unique(users).tolist() if overrides.concern_users else ():
            owner, unlinked = overrides.fate_of(found.user_ids[code])
            if owner != found.user_ids[code] or unlinked:
                own = slice(*users.searchsorted([code, code + 1]))
                is_unlinked[own] |= [found.item_ids[item] in unlinked for item in items[own]]
                if owner is None:
                    is_erased[own] = True
                else:
                    owners[code] = owner
        return owners, {
            "user_deleted": is_erased,
            "item_deleted": self._are_deleted(items),
            "link_deleted": is_unlinked,
        }

    def _are_deleted(self, codes: Array) -> Array:
        keys, overrides = self._item_keys, self._overrides
        if overrides.deleted_item_count > self._deleted_item_count:
            self._deleted_item_count, keys[:] = overrides.deleted_item_count, UNKNOWN
        for code in np.unique(codes[keys[codes] == UNKNOWN]) if self._deleted_item_count else ():
            if overrides.is_item_deleted(self._found.item_ids[code]):
                keys[code] = DELETED
        return np.asarray(keys[codes] == DELETED)

    def _keys_of_items(self, edit: Edit, codes: Array) -> Array:
        """New items get their keys in the order of their first links, whatever the steps' sizes."""
        unknown = list(dict.fromkeys(codes[self._item_keys[codes] == UNKNOWN].tolist()))
        names = [self._found.item_ids[code] for code in unknown]
        self._item_keys[unknown] = _keys(edit, tables.items, names)
        return np.asarray(self._item_keys[codes])


def _keys(edit: Edit, table: Table, names: list[str]) -> Array:
    keys = ids.ensure_keys(edit, table, names)
    return np.array([keys[id_] for id_ in names], np.int64)


def _by_user(users: Array) -> Array:
    """A stable order. Sorting packed numbers is several times faster than an argsort."""
    packed = users.astype(np.int64) << 32
    packed |= np.arange(len(users), dtype=np.uint32)
    packed.sort()
    return packed.astype(np.uint32)
