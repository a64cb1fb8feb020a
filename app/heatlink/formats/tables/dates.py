"""A column of times, in whichever one spelling fits all of it."""

import re

import duckdb
import numpy as np

from heatlink import times
from heatlink.arrays import Array
from heatlink.errors import Invalid
from heatlink.formats.cells import NULLS
from heatlink.formats.sql import identifier, literal
from heatlink.formats.tables import zones
from heatlink.formats.tables.ids import bad_value
from heatlink.formats.tables.table import Table
from heatlink.schemas.imports import ImportOptions
from heatlink.times import NO_TIME

_TIMES = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
_CLOCKS = [time + zone for zone in ("", " %z", "%z") for time in _TIMES]
_DAY_FIRST, _MONTH_FIRST = ["%d/%m/%y", "%d/%m/%Y"], ["%m/%d/%y", "%m/%d/%Y"]
_NAMED_MONTHS = ["%d %b %y", "%d-%b-%y", "%b %d %y", "%a %d %b %y", "%A %b %d %y", "%A %d %b %y"]
_SPELLED = ["%Y/%m/%d", "%Y-%m"] + [
    form.replace("%b", month).replace("%y", year)
    for form in _NAMED_MONTHS
    for month in ("%b", "%B")
    for year in ("%y", "%Y")
]
_NUMBER = re.compile(r"-?\d+([.,]\d+)?([eE]\+?\d+)?")
_LOCAL = re.compile(r"\d\d?[./-] ?\d\d?[./-] ?\d\d(\d\d)?\b")
_DATE = re.compile(rf"{_LOCAL.pattern}([ ,T].*)?|\d{{4}}([./-])\d\d?\3\d\d?([ T].*)?")
_EPOCH = re.compile(r"([3-9]\d{8}|[12]\d{9})(\d{3}|\d{6}|\d{9}|[.,]\d+)?")
# Dates with no separators, by their formats. Ten digits are Unix seconds.
_COMPACT = {
    "%Y": r"(19|20)\d\d(\.0+)?",
    "%Y%m": r"(19[7-9]|20[0-9])\d(0[1-9]|1[0-2])(\.0+)?",
    "%Y%m%d": r"(19|20)\d\d[01]\d[0-3]\d(\.0+)?",
    "%Y%m%d%H%M": r"(19|20)\d\d[01]\d[0-3]\d{5}(\.0+)?",
    "%Y%m%d%H%M%S": r"(19|20)\d\d[01]\d[0-3]\d{7}(\.0+)?",
}
_MISSING = f"({', '.join(map(literal, [*NULLS, '', '0', '0.0']))})"
_ZERO_TIMES = "('0000-00-00', '0001-01-01')"  # how MySQL's and Go's begin
_AFTER_AN_OFFSET = r"( [+-]\d{4}) (\w+|[+-]\d+)( m=\S+)?$"  # as Go adds the zone's name
_EXCEL_EPOCH = 25_569  # days from a spreadsheet's day 0 to 1970
_SHEET_DAYS = 20_000, 80_000  # the years 1954 to 2119
_START_OF_1995 = 788_918_400
_BAD = NO_TIME + 1


def are_dates(values: list[str]) -> bool:
    return _mostly(_DATE, values)


def are_times(values: list[str]) -> bool:
    """Numbers count only if they are Unix times from the web's lifetime, as many ids are not."""
    seconds = [int(found[1]) for found in map(_EPOCH.fullmatch, values) if found]
    past = [at for at in seconds if _START_OF_1995 <= at <= times.now() // times.SECOND]
    return are_dates(values) or len(past) > 0.8 * len(values)


def _mostly(pattern: re.Pattern[str], values: list[str]) -> bool:
    return sum(1 for value in values if pattern.fullmatch(value)) > 0.8 * len(values)


def read_times(table: Table, column: str, index: int, options: ImportOptions) -> Array:
    """Microseconds for each of the loaded `rows`, or NO_TIME."""
    name = identifier(column)
    present = f"{name} IS NOT NULL AND trim({name}) NOT IN {_MISSING}"
    present += f" AND {name}[:10] NOT IN {_ZERO_TIMES}"
    query = f"SELECT trim({name}) FROM rows WHERE {present} LIMIT 200"
    sample = [value for (value,) in table.db.execute(query).fetchall()]

    def parsed(micros: str) -> Array:
        within = f"CASE WHEN at_ >= {times.EARLIEST} THEN at_ END"
        sql = (
            f"SELECT coalesce({within}, CASE WHEN {present} THEN {_BAD} ELSE {NO_TIME}"
            f" END)::BIGINT AS micros FROM (SELECT {name}, {micros} AS at_ FROM rows)"
        )
        try:
            return np.asarray(table.db.execute(sql).fetchnumpy()["micros"])
        except duckdb.InvalidInputException as error:
            raise Invalid(
                f"timestamp_format cannot be used: {str(error).partition(': ')[2]}"
            ) from None

    def fail(row: int, advice: str) -> Invalid:
        [(value,)] = table.db.execute(f"SELECT {name} FROM rows WHERE rowid = {row}").fetchall()
        return bad_value(table, row, index, value, advice)

    zones.use(table.db, options.timezone)
    value = f"trim({name})"
    if not options.timestamp_format and any(re.search(_AFTER_AN_OFFSET, text) for text in sample):
        value = rf"regexp_replace({value}, {literal(_AFTER_AN_OFFSET)}, '\1')"
    form, is_numeric = options.timestamp_format, _mostly(_NUMBER, sample)
    names_zones = any(re.search("[a-z]/[A-Z]", text) for text in sample)  # as in Europe/London
    if ("%Z" in form if form else not is_numeric) and not names_zones:
        abbreviations = zones.abbreviations_in(table.db, value)
        for zone in abbreviations:
            if zone.upper() not in zones.OFFSETS and not options.timezone:
                query = f"SELECT min(rowid) FROM rows WHERE contains({value}, {literal(zone)})"
                advice = f"{zone} names no single time zone. Set timezone, such as Asia/Kolkata."
                raise fail(table.db.execute(query).fetchall()[0][0], advice)
        value = zones.with_offsets(value, abbreviations, options.timezone)
    if form and "%Z" in form and not names_zones:
        readings = [parsed(_from_format(value, form.replace("%Z", "%z"), re.sub(" ?%Z", "", form)))]
    elif form or is_numeric:
        readings = [parsed(_from_format(value, form) if form else _from_number(value, sample))]
    else:
        orders = [_DAY_FIRST, _MONTH_FIRST] if any(map(_LOCAL.match, sample)) else [_SPELLED]
        readings = [parsed(_from_text(value, forms)) for forms in orders]
    readings.sort(key=lambda micros: np.count_nonzero(micros == _BAD))
    best, other = readings[0], readings[-1]

    if (best == _BAD).any():
        raise fail(
            int((best == _BAD).argmax()),
            "this is not a time in the column's spelling, from 1900 on, or 1980 for Unix time. "
            "Mend it, set timestamp_format (such as %d/%m/%Y %H:%M), or set timestamp_column to "
            "none.",
        )
    if not (other == _BAD).any() and (best != other).any():
        raise fail(
            int((best != other).argmax()),
            "the day or the month could come first. Set timestamp_format, such as "
            "%d/%m/%Y %H:%M or %m/%d/%Y %H:%M.",
        )
    return best


def _from_format(value: str, *forms: str) -> str:
    listed = ", ".join(map(literal, forms))
    return f"epoch_us(CAST(try_strptime({value}, [{listed}]) AS TIMESTAMPTZ))"


def _from_number(value: str, sample: list[str]) -> str:
    for form, pattern in _COMPACT.items():
        if _mostly(re.compile(pattern), sample):
            digits = f"CASE WHEN regexp_full_match({value}, {literal(pattern)}) THEN {value} END"
            return _from_format(f"split_part({digits}, '.', 1)", form)
    usual = np.median([float(text.replace(",", ".")) for text in sample if _NUMBER.fullmatch(text)])
    number = f"TRY_CAST(replace({value}, ',', '.') AS DOUBLE)"
    if _SHEET_DAYS[0] < usual < _SHEET_DAYS[1]:
        micros = f"CAST(round(({number} - {_EXCEL_EPOCH}) * 86400) * 1e6 AS BIGINT)"
        return (
            f"CASE WHEN {number} BETWEEN {_SHEET_DAYS[0]} AND {_SHEET_DAYS[1]}"
            f" THEN epoch_us(CAST(make_timestamp({micros}) AS TIMESTAMPTZ)) END"
        )
    # Seconds, milliseconds, microseconds or nanoseconds: only one gives a plausible year.
    scale = next((s for s in (1e6, 1e3, 1) if usual * s < times.LATEST), 1e-3)
    micros = f"TRY_CAST({number} * {scale:e} AS BIGINT)"
    return f"CASE WHEN {micros} >= {times.EARLIEST_UNIX} THEN {micros} END"


def _from_text(value: str, dates: list[str]) -> str:
    is_iso = rf"regexp_matches({value}, '^\d{{4}}[-/]')"
    iso = f"CASE WHEN {is_iso} THEN TRY_CAST({value} AS TIMESTAMPTZ) END"
    slashed = rf"regexp_replace({value}, '^(\d+)[./-] ?(\d+)[./-] ?(\d+)T?', '\1/\2/\3 ')"
    with_offset = f"regexp_replace({slashed}, '(UTC|GMT|Z)$', '+00:00')"
    tidied = rf"trim(regexp_replace({with_offset}, '[,\s\p{{Z}}]+', ' ', 'g'))"
    formats = ", ".join(literal(date + clock) for date in dates for clock in _CLOCKS)
    return f"coalesce(epoch_us({iso}), epoch_us(try_strptime({tidied}, [{formats}])))"
