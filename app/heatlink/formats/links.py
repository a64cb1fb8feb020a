"""Reading a file of links. The whole file is checked before anything is returned."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from heatlink import times
from heatlink.arrays import Array
from heatlink.errors import Invalid
from heatlink.formats import columns, dates, traits
from heatlink.formats.grids import quoted
from heatlink.formats.ids import MISSING, read_ids
from heatlink.formats.report import PREVIEW, Report
from heatlink.formats.tables import Table
from heatlink.graph.kinds import Kinds
from heatlink.schemas.column_names import plain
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
    roles = _find_roles(table, options)
    table.load(roles)
    report = Report(table, roles)
    users = read_ids(table, "user", roles["user"], options.raw_ids)
    items = read_ids(table, "item", roles["item"], options.raw_ids)
    report.skip("no_user", users.codes == MISSING)
    report.skip("no_item", items.codes == MISSING)
    are_blocks = _apply_ratings(table, roles, options, report)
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
    rows = slice(None) if kept.all() else kept
    last_kept = last[rows]
    first_kept = last_kept if first is last else first[rows]
    codes = users.codes[rows], items.codes[rows]
    links = LinkRows(users.ids, items.ids, *codes, first_kept, last_kept, found.of_rows(rows))
    report.preview = [_shown(links, row) for row in range(min(PREVIEW, len(links.users)))]
    return links, report


def _apply_ratings(
    table: Table, roles: dict[str, int], options: ImportOptions, report: Report
) -> Array:
    """Skip the rows that `min_rating` leaves out, and return which rows are blocks."""
    if options.min_rating is None and options.block_below is None:
        return np.zeros(0, bool)
    ratings = traits.read_numbers(table, "rating", roles["rating"])
    are_blocks = ratings < (-np.inf if options.block_below is None else options.block_below)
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


def _find_roles(table: Table, options: ImportOptions) -> dict[str, int]:
    names, roles, found = table.names, dict[str, int](), table.shown
    for position, (role, given) in enumerate(
        (("user", options.user_column), ("item", options.item_column))
    ):
        index = columns.choose(names, role, f"{role}_column", given)
        if index is None and not table.has_header and position < len(names):
            index = position
        if index is None:
            raise Invalid(
                f"No column is known to hold the {role}. {found} Set user_column and"
                " item_column, or for a product list set table to items."
            )
        values = table.values(index)
        if given is None and dates.are_dates(values):
            raise Invalid(
                f"The {role} column is full of dates. {found} Set user_column and item_column."
            )
        roles[role] = index
    if roles["user"] == roles["item"]:
        raise Invalid(
            f"The user and the item are the same column. {found} Set user_column and item_column."
        )
    if (
        not table.has_header
        and options.item_column is None
        and _are_titles(table.values(roles["item"]))
    ):
        raise Invalid(
            f"This looks like a list of items. {found} Set table to items, or item_column to 2."
        )
    if options.timestamp_column != "none":
        roles |= _time_roles(table, options, set(roles.values()))
    return roles | traits.find_roles(table, options, set(roles.values()))


def _are_titles(values: list[str]) -> bool:
    return len(values) > 20 and len(set(values)) > 0.98 * len(values) < sum(
        " " in v for v in values
    )


def _time_roles(table: Table, options: ImportOptions, taken: set[int]) -> dict[str, int]:
    index = columns.choose(table.names, "timestamp", "timestamp_column", options.timestamp_column)
    if index is not None:
        first = columns.choose(table.names, "first", "timestamp_column", None)
        is_pair = first is not None and plain(table.names[index]) == "lastat"
        return {"timestamp": index} | ({"first": first} if first is not None and is_pair else {})
    looks_timed = dates.are_dates if table.has_header else dates.are_times
    timed = [n for n in range(len(table.names)) if n not in taken and looks_timed(table.values(n))]
    if len(timed) == 1 and not table.has_header:
        return {"timestamp": timed[0]}
    if timed:
        names = quoted(table.names[n] for n in timed)
        table.warnings.append(
            f"The links have no times. To take them from {names}, set timestamp_column."
        )
    return {}
