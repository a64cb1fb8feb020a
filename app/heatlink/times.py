"""Times are stored as whole microseconds since 1970, in UTC."""

import time
from datetime import UTC, datetime, timedelta

NO_TIME = -(1 << 63)
"""Stands for NULL in arrays: a link whose file gave no time."""

SECOND = 1_000_000
DAY = 86_400 * SECOND
MAX_AHEAD = DAY
"""How far ahead of the clock a link may be dated. A local time with no zone is up to 14 hours."""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def now() -> int:
    return time.time_ns() // 1000


def today() -> int:
    """Whole days since 1970."""
    return time.time_ns() // (1000 * DAY)


def to_micros(moment: datetime) -> int:
    """A time with no zone is UTC."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MICROSECOND


def from_micros(micros: int | None) -> datetime | None:
    return None if micros is None or micros == NO_TIME else _EPOCH + micros * _MICROSECOND


# Link times lie between these, which also catches epoch numbers in the wrong unit.
EARLIEST, LATEST = to_micros(datetime(1900, 1, 1)), to_micros(datetime(2170, 1, 1))
# A number counts as Unix time only from here on. A rating, a year or a date like 20240131 would
# otherwise pass as a time in the 1970s.
EARLIEST_UNIX = to_micros(datetime(1980, 1, 1))
