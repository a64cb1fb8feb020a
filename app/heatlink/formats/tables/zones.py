"""Time zones that are written as abbreviations.

DuckDB would read them as Java does, where BST is Bangladesh, so they become offsets first.
"""

import duckdb

from heatlink.errors import Invalid
from heatlink.formats.sql import Session, literal

_BY_OFFSET = {
    "-10:00": "HST",
    "-09:00": "AKST",
    "-08:00": "PST AKDT",
    "-07:00": "PDT MST",
    "-06:00": "MDT",
    "-05:00": "EST CDT",
    "-04:00": "EDT",
    "+00:00": "UTC GMT WET",
    "+01:00": "BST CET MEZ WEST",
    "+02:00": "CEST MESZ EET SAST",
    "+03:00": "EEST MSK",
    "+08:00": "AWST HKT SGT",
    "+09:00": "JST KST",
    "+09:30": "ACST",
    "+10:00": "AEST",
    "+10:30": "ACDT",
    "+11:00": "AEDT",
    "+12:00": "NZST",
    "+13:00": "NZDT",
}
# Those that are in use for one offset only. CST, IST and AST each stand for several.
OFFSETS = {name: offset for offset, names in _BY_OFFSET.items() for name in names.split()}
_LOCAL_MEANINGS = {"Asia/Dhaka": "BST", "Asia/Manila": "PST"}
_AFTER_A_CLOCK = r":\d\d.*[\s\d]([A-Za-z]{3,5})( \d{4})?$"


def use(db: Session, zone: str | None) -> None:
    """Set the zone of times that state none."""
    try:
        db.execute(f"SET TimeZone = {literal(zone or 'UTC')}")
    except duckdb.Error:
        is_known = False
    else:
        is_known = zone is None or "/" in zone or zone.upper() == "UTC"
    if not is_known:
        raise Invalid(f"timezone is {zone!r}. Give a name such as Europe/London or Asia/Kolkata.")


def abbreviations_in(db: Session, value: str) -> list[str]:
    """Those after the clock in the SQL expression `value`, in any of the loaded `rows`."""
    found = db.execute(
        f"SELECT DISTINCT regexp_extract({value}, {literal(_AFTER_A_CLOCK)}, 1) FROM rows"
        f" WHERE {value}[-2] >= 'A' OR {value}[-5] = ' ' ORDER BY 1 LIMIT 50"
    )
    return [name for (name,) in found.fetchall() if name]


def with_offsets(value: str, abbreviations: list[str], zone: str | None) -> str:
    """SQL for `value` with each abbreviation as an offset, or left out if it means `zone`."""
    for name in abbreviations:
        is_local = _LOCAL_MEANINGS.get(zone or "") == name.upper()
        pattern = rf"([\s\d]){name}\b"
        offset = r"\1" + ("" if is_local else OFFSETS.get(name.upper(), ""))
        value = f"regexp_replace({value}, {literal(pattern)}, {literal(offset)})"
    return f"trim({value})" if abbreviations else value
