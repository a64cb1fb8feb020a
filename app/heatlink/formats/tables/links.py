"""Reading a file of links. The whole file is checked before anything is returned."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from heatlink import times
from heatlink.arrays import Array
from heatlink.errors import Invalid
from heatlink.formats.tables import dates, link_roles, traits
from heatlink.formats.tables.ids import MISSING, IdColumn, read_ids
from heatlink.formats.tables.report import PREVIEW, Report
from heatlink.formats.tables.table import Table
from heatlink.graph.kinds import Kinds
from heatlink.graph.links import paired
from heatlink.schemas.column_names import COUNTS, plain
from heatlink.schemas.imports import ImportOptions

NO_KINDS = Kinds({})


@dataclass
class LinkRows:
    user_ids: list[str]
    item_ids: list[str]
    users: Array
    items: Array
    """Places in the lists of ids, one for each usable row."""
    first: Array
    last: Array
    traits: traits.Traits


def read_links(
    table: Table, options: ImportOptions, now: int | None = None, kinds: Kinds = NO_KINDS
) -> tuple[LinkRows, Report]:
    """Rows dated well after `now`, which is the present by default, are skipped."""
    roles = link_roles.find(table, options)
    table.load(roles)
    report = Report(table, roles)
    users = read_ids(table, "user", roles["user"], options.raw_ids)
    separator = None if options.item_separator == "none" else options.item_separator
    items = read_ids(table, "item", roles["item"], options.raw_ids, separator)
    report.skip("no_user", users.codes == MISSING)
    if not (options.raw_ids or table.is_export):
        _skip_guests(table.names[roles["user"]], users, report)
    report.skip("no_item", items.codes == MISSING)
    are_blocks = _apply_ratings(table, roles, options, report, users.codes, items.codes)
    found = traits.read_traits(table, roles, options, kinds, are_blocks)
    first = last = np.broadcast_to(times.NO_TIME, users.codes.shape)
    if "timestamp" in roles:
        first = last = dates.read_times(table, "timestamp", roles["timestamp"], options)
    if "first" in roles:
        first = dates.read_times(table, "first", roles["first"], options)
        last = np.maximum(first, last)
        first = np.where(first == times.NO_TIME, last, first)
    report.skip("future_time", last > (now or times.now()) + times.MAX_AHEAD)
    kept = report.kept("link")
    rows, user_codes, item_codes = _spread(users, items, kept)
    last_kept = last[rows]
    first_kept = last_kept if first is last else first[rows]
    links = LinkRows(
        users.ids, items.ids, user_codes, item_codes, first_kept, last_kept, found.of_rows(rows)
    )
    report.preview = [_shown(links, row) for row in range(min(PREVIEW, len(links.users)))]
    return links, report


def _spread(users: IdColumn, items: IdColumn, kept: Array) -> tuple[Array | slice, Array, Array]:
    """Each link's row, user and item. A row with a list in either column gives several."""
    if users.lists is None and items.lists is None:
        rows = slice(None) if kept.all() else kept
        return rows, users.codes[rows], items.codes[rows]
    if users.lists is None:
        each, codes = items.spread(np.flatnonzero(kept))
        return each, users.codes[each], codes
    if items.lists is not None:
        raise Invalid("The user and the item column both hold lists. Give each row one user.")
    each, codes = users.spread(np.flatnonzero(kept))
    return each, codes, items.codes[each]


def _skip_guests(name: str, users: IdColumn, report: Report) -> None:
    """Shops file the orders of all their guests under customer 0."""
    if plain(name).startswith("customer") and users.lists is None and "0" in users.ids:
        code, sizes = users.ids.index("0"), np.bincount(users.codes[users.codes != MISSING])
        if len(sizes) > 1 and sizes[code] > 2 * np.delete(sizes, code).max():
            report.skip("no_user", users.codes == code)
            report.warnings.append("Customer 0 was taken for guests. Set raw_ids to keep it.")


def _apply_ratings(
    table: Table, roles: dict[str, int], options: ImportOptions, report: Report, *codes: Array
) -> Array:
    """Skip the rows that the options leave out, and return which rows are blocks."""
    if options.min_rating is None and options.block_below is None:
        return np.zeros(0, bool)
    ratings = traits.read_numbers(table, "rating", roles["rating"])
    limit = -np.inf if options.block_below is None else options.block_below
    are_blocks = ratings < limit
    if are_blocks.any() and plain(table.names[roles["rating"]]) in COUNTS:
        _, pairs = np.unique(paired(*(side - MISSING for side in codes)), return_inverse=True)
        is_partly_kept = np.bincount(pairs, np.nan_to_num(ratings))[pairs] >= limit
        report.skip("partial_return", are_blocks & is_partly_kept)
    elif limit > 1:  # a lower limit can only mean those very marks
        are_blocks &= ~traits.are_unrated(ratings)
    if options.min_rating is not None:
        report.skip("no_rating", np.isnan(ratings))
        report.skip("below_min_rating", (ratings < options.min_rating) & ~are_blocks)
    return are_blocks


def _shown(links: LinkRows, row: int) -> dict[str, Any]:
    user, item = links.user_ids[links.users[row]], links.item_ids[links.items[row]]
    shown = {"user": user, "item": item, "timestamp": times.from_micros(int(links.last[row]))}
    names, kinds, weights, _ = links.traits
    if kinds is not None:
        shown["kind"] = None if (name := names[kinds[row]][0]) == "plain" else name
    return shown | ({} if weights is None else {"weight": float(weights[row])})
