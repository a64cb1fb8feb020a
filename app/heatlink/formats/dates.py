"""A column of times, in whichever one spelling fits all of it."""

import re

import duckdb
import numpy as np

from heatlink import times
from heatlink.arrays import Array
from heatlink.errors import Invalid
from heatlink.formats.ids import bad_value
from heatlink.formats.sql import identifier, literal
from heatlink.formats.tables import Table
from heatlink.times import NO_TIME

_CLOCKS = [
    "",
    " %H:%M",
    " %H:%M:%S",
    " %H:%M:%S.%f",
    " %I:%M %p",
    " %I:%M:%S %p",
    " %H:%M:%S %z",
    " %H:%M:%S%z",
]
_DAY_FIRST, _MONTH_FIRST = ["%d/%m/%y", "%d/%m/%Y"], ["%m/%d/%y", "%m/%d/%Y"]
_SPELLED = ["%Y/%m/%d"] + [
    form.replace("%b", month).replace("%y", year)
    for form in (
        "%d %b %y",
        "%d-%b-%y",
        "%b %d %y",
        "%a %d %b %y",
        "%A %b %d %y",
        "%A %d %b %y",
    )
    for month in ("%b", "%B")
    for year in ("%y", "%Y")
]
_NUMBER = re.compile(r"-?\d+([.,]\d+)?([eE]\+?\d+)?")
_LOCAL = re.compile(r"\d\d?[./-] ?\d\d?[./-] ?\d\d(\d\d)?\b")
_DATE = re.compile(rf"{_LOCAL.pattern}([ ,T].*)?|\d{{4}}([./-])\d\d?\3\d\d?([ T].*)?")
_EPOCH = re.compile(r"(9\d{8}|[12]\d{9})(\d{3}|\d{6}|[.,]\d+)?")
_MISSING = "('', 'NA', 'N/A', 'NaT', 'NaN', 'NULL', 'null', 'None', '\\N')"
_EXCEL_EPOCH = 25_569  # days from a spreadsheet's day 0 to 1970
_BAD = NO_TIME + 1


def are_dates(values: list[str]) -> bool:
    return _mostly(_DATE, values)


def are_times(values: list[str]) -> bool:
    return are_dates(values) or _mostly(_EPOCH, values)


def _mostly(pattern: re.Pattern[str], values: list[str]) -> bool:
    return sum(1 for value in values if pattern.fullmatch(value)) > 0.8 * len(values)


def read_times(table: Table, column: str, index: int, given_format: str | None) -> Array:
    """Microseconds for each of the loaded `rows`, or NO_TIME."""
    name = identifier(column)
    present = f"{name} IS NOT NULL AND trim({name}) NOT IN {_MISSING}"
    query = f"SELECT trim({name}) FROM rows WHERE {present} LIMIT 200"
    sample = [value for (value,) in table.db.execute(query).fetchall()]

    def parsed(micros: str) -> Array:
        within = f"CASE WHEN at_ BETWEEN {times.EARLIEST} AND {times.LATEST - 1} THEN at_ END"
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

    if given_format is not None:
        readings = [parsed(f"epoch_us(try_strptime(trim({name}), {literal(given_format)}))")]
    elif _mostly(_NUMBER, sample):
        readings = [parsed(_from_number(name, sample))]
    elif any(map(_LOCAL.match, sample)):
        readings = [parsed(_from_text(name, forms)) for forms in (_DAY_FIRST, _MONTH_FIRST)]
    else:
        readings = [parsed(_from_text(name, _SPELLED))]
    readings.sort(key=lambda micros: np.count_nonzero(micros == _BAD))
    best, other = readings[0], readings[-1]

    def fail(rows: Array, advice: str) -> Invalid:
        row = int(rows.argmax())
        [(value,)] = table.db.execute(f"SELECT {name} FROM rows WHERE rowid = {row}").fetchall()
        return bad_value(table, row, index, value, advice)

    if (best == _BAD).any():
        raise fail(
            best == _BAD,
            "this is not a time from 1900 to 2169 in the column's spelling. Mend it, set "
            "timestamp_format (such as %d/%m/%Y %H:%M), or set timestamp_column to none.",
        )
    if not (other == _BAD).any() and (best != other).any():
        raise fail(
            best != other,
            "the day or the month could come first. Set timestamp_format, such as "
            "%d/%m/%Y %H:%M or %m/%d/%Y %H:%M.",
        )
    return best


def _from_number(name: str, sample: list[str]) -> str:
    if all(re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d(\d{6})?", value) for value in sample):
        return f"epoch_us(try_strptime(trim({name}), ['%Y%m%d', '%Y%m%d%H%M%S']))"
    numbers = [float(value.replace(",", ".")) for value in sample if _NUMBER.fullmatch(value)]
    number = f"TRY_CAST(replace({name}, ',', '.') AS DOUBLE)"
    if 20_000 < min(numbers) <= max(numbers) < 80_000:
        return f"TRY_CAST(round(({number} - {_EXCEL_EPOCH}) * 86400) * 1e6 AS BIGINT)"
    # Seconds, milliseconds, microseconds or nanoseconds: only one gives a plausible year.
    scale = next((s for s in (1e6, 1e3, 1) if float(np.median(numbers)) * s < times.LATEST), 1e-3)
    return f"TRY_CAST({number} * {scale:e} AS BIGINT)"


def _from_text(name: str, dates: list[str]) -> str:
    iso = (
        f"CASE WHEN regexp_matches({name}, '^ *\\d{{4}}[-/]') THEN TRY_CAST({name} AS"
        " TIMESTAMPTZ) END"
    )
    slashed = rf"regexp_replace(trim({name}), '^(\d+)[./-] ?(\d+)[./-] ?(\d+)T?', '\1/\2/\3 ')"
    tidied = (
        rf"trim(regexp_replace(regexp_replace({slashed}, '(UTC|GMT|Z)$', ''), '[,\s\p{{Z}}]+',"
        r" ' ', 'g'))"
    )
    formats = ", ".join(literal(date + clock) for date in dates for clock in _CLOCKS)
    return f"coalesce(epoch_us({iso}), epoch_us(try_strptime({tidied}, [{formats}])))"
