"""Which columns of a file of links hold the user, the item and the time."""

import re

from heatlink.errors import Invalid
from heatlink.formats import cells, columns
from heatlink.formats.grids import counts_up, quoted
from heatlink.formats.tables import dates, traits
from heatlink.formats.tables.table import Table
from heatlink.schemas.column_names import fits, plain
from heatlink.schemas.imports import ImportOptions

MAX_UNNAMED_COLUMNS = 6
_EVENTS = {"view", "click", "purchase", "buy", "cart", "like", "rate", "play", "pv"}
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)? ?([AaPp][Mm])?")


def find(table: Table, options: ImportOptions) -> dict[str, int]:
    roles = {}
    stated = {"user": options.user_column, "item": options.item_column}
    for position, (role, given) in enumerate(stated.items()):
        index = table.choose(role, f"{role}_column", given)
        if index is None and not table.has_header and position < table.width:
            index = position
        if index is None:
            raise Invalid(
                f"No column is known to hold the {role}. {table.shown} Set user_column and"
                " item_column, or for a product list set table to items."
            )
        if given is None and dates.are_dates(table.values(index)):
            raise _unclear(table, f"The {role} column is full of dates")
        roles[role] = index
    if roles["user"] == roles["item"]:
        raise _unclear(table, "The user and the item are the same column")
    if not (table.has_header or any(stated.values()) or options.layout):
        _check_positions(table)
    if options.item_separator is None and not table.is_export:
        columns.check_single_values(table.names[roles["item"]], table.values(roles["item"]))
    if options.timestamp_column != "none":
        roles |= _time_roles(table, options, set(roles.values()))
    return roles | traits.find_roles(table, options, set(roles.values()))


def _unclear(table: Table, cause: str, otherwise: str = "") -> Invalid:
    return Invalid(f"{cause}. {table.shown} Set user_column and item_column{otherwise}.")


def _check_positions(table: Table) -> None:
    """Refuse to take the first two columns for user and item, unless the values bear that out."""
    users, items, *others = map(table.values, range(table.width))
    if len(items) > 20 and len(set(items)) > 0.98 * len(items) < sum(" " in i for i in items):
        raise Invalid(
            f"This looks like a list of items. {table.shown} Set table to items, or item_column"
            " to 2."
        )
    if any((number := cells.number(id_)) and number % 1 and len(id_) < 6 for id_ in users + items):
        raise _unclear(table, "The first two columns hold fractions, which are seldom ids")
    if not others:
        return
    numbers = [each for each in others if all(cells.number(value) is not None for value in each)]
    words = [each for each in others if each not in numbers and not dates.are_times(each)]
    unexplained = [
        each for each in numbers if not (dates.are_times(each) or traits.are_stars(each))
    ]
    adjacency = ", or layout to adjacency if each line is a user and then their items"
    is_uneven = any(0 < len(each) < len(users) for each in unexplained + words)
    has_each_user_once = len(set(users)) == len(users) > 1
    if table.width > MAX_UNNAMED_COLUMNS or (has_each_user_once and (unexplained or is_uneven)):
        raise _unclear(table, "These may not be links of one user and one item a line", adjacency)
    if len(users) > 3 and counts_up(users) and (words or len(others) < 2 or unexplained):
        raise _unclear(table, "The first column seems to number the rows", adjacency)
    if {*users} <= _EVENTS or {*items} <= _EVENTS:
        raise _unclear(table, "One of the first two columns holds kinds of event")
    if any(
        len(set(each)) > len(set(items)) or (has_each_user_once and len({*each}) == len(users))
        for each in words
    ):
        raise _unclear(table, "A later column could hold the items", adjacency)


def _time_roles(table: Table, options: ImportOptions, taken: set[int]) -> dict[str, int]:
    if options.timestamp_column is not None:
        index: int | None = columns.named(table.names, "timestamp_column", options.timestamp_column)
    else:
        names = [name if _is_finest(table, n) else "" for n, name in enumerate(table.names)]
        index = columns.choose(names, "timestamp", "timestamp_column", None, table.empty)
    if index is not None:
        first = table.choose("first", "timestamp_column", None)
        if first is not None and plain(table.names[index]) == "lastat":
            return {"timestamp": index, "first": first}
        return {"timestamp": index if options.timestamp_format else _with_clock(table, index)}
    looks_timed = dates.are_dates if table.has_header else dates.are_times
    timed = [n for n in range(len(table.names)) if n not in taken and looks_timed(table.values(n))]
    if len(timed) == 1 and not table.has_header:
        return {"timestamp": _with_clock(table, timed[0])}
    if timed:
        shown = quoted(table.names[n] for n in timed)
        table.warnings.append(
            f"The links have no times. To take them from {shown}, set timestamp_column."
        )
    return {}


def _is_finest(table: Table, index: int) -> bool:
    """False for times of day, and for `event_date` beside `event_timestamp`."""
    if not fits(table.names[index], "timestamp") or _are_clocks(table, index):
        return False
    stem, is_date, _ = plain(table.names[index]).partition("date")
    finer = {stem + ending for ending in ("timestamp", "datetime", "time", "at")}
    return not is_date or not any(
        plain(name) in finer and other != index and not _are_clocks(table, other)
        for other, name in enumerate(table.names)
    )


def _are_clocks(table: Table, index: int) -> bool:
    return bool(values := table.values(index)) and all(map(_CLOCK.fullmatch, values))


def _with_clock(table: Table, index: int) -> int:
    """A column of days, joined with the time of day where that has a column of its own."""
    own, values = plain(table.names[index]), table.values(index)
    days = [re.sub(r"[T ]00:00(:00)?$", "", value) for value in values]
    if not dates.are_dates(days) or any(":" in day for day in days):
        return index
    for other, name in enumerate(table.names):
        is_its_own = plain(name) in (own.replace("date", "time"), "time") or other == index + 1
        if is_its_own and _are_clocks(table, other):
            day, clock = (f"trim({table.expressions[n]})" for n in (index, other))
            day = f"regexp_replace({day}, '[T ]00:00(:00)?$', '')"
            both = (
                f"CASE WHEN length({day}) > 5 THEN trim(concat({day}, ' ', {clock})) ELSE {day} END"
            )
            sample = [f"{row[index]} {row[other]}" for row in table.sample]
            return table.derive(f"{table.names[index]} + {name}", both, sample)
    return index
