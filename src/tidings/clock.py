"""Time as it is stored: whole milliseconds since the Unix epoch."""

import time
from datetime import UTC, datetime, timedelta

SECOND = 1000
DAY = 86_400 * SECOND
NEVER = 2**53 - 1

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


# How far the cluster's one clock, the database's, is ahead of this machine's.
_lead = 0


def now() -> int:
    return time.time_ns() // 1_000_000 + _lead


def follow(reading: int, asked_at: int) -> None:
    """Keeps to another clock, which showed `reading` at some moment between `asked_at` and now."""
    global _lead
    _lead += min(reading - asked_at, 0) + max(reading - now(), 0)


def to_datetime(moment: int) -> datetime:
    return _EPOCH + moment * _MILLISECOND


def maybe_datetime(moment: int | None) -> datetime | None:
    return None if moment is None else to_datetime(moment)


def from_datetime(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND
