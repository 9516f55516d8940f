"""Times of day in a user's zone. Pure: each function takes the present, in epoch milliseconds."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from tidings import clock

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_RECURRING = re.compile(r"(?:([a-z]{3,9}) +)?([01]?[0-9]|2[0-3]):([0-5][0-9])")


def recurring(text: str) -> tuple[int | None, time]:
    """Reads "09:00" or "mon 09:00" as a weekday, if it names one, and a time."""
    found = _RECURRING.fullmatch(text.strip().lower())
    days = [number for number, day in enumerate(_DAYS) if found and found[1] and day.startswith(found[1])]
    if not found or (found[1] and not days):
        raise ValueError('`at` must be like "09:00" or "mon 09:00"')
    return (days[0] if days else None), time(int(found[2]), int(found[3]))


def next_time(weekday: int | None, at: time, timezone: str | None, now: int) -> int:
    """When the zone's clocks next show `at`, or jump over it. It comes once a day, even if they go back."""
    return next(first for first, *_ in _occasions(weekday, at, timezone, now) if first > now)


def quiet_until(start: str, end: str, timezone: str | None, now: int) -> int | None:
    """When the quiet hours end, if it is now within them. They take in `start`, and not `end`."""
    first, last = time.fromisoformat(start), time.fromisoformat(end)
    shown = clock.to_datetime(now).astimezone(ZoneInfo(timezone or "UTC")).time()
    within = first <= shown < last if first <= last else not last <= shown < first
    if not within:
        return None
    return next(moment for both in _occasions(None, last, timezone, now) for moment in both if moment > now)


def _occasions(weekday: int | None, at: time, timezone: str | None, now: int) -> Iterator[list[int]]:
    zone = ZoneInfo(timezone or "UTC")
    today = clock.to_datetime(now).astimezone(zone).date()
    days = (today + timedelta(days=ahead) for ahead in range(15))
    return (_moments(day, at, zone) for day in days if weekday in (None, day.weekday()))


def _moments(day: date, at: time, zone: ZoneInfo) -> list[int]:
    """One, or two on the day that clocks go back over it."""
    wall = datetime.combine(day, at, zone)
    by_old_offset, by_new_offset = (clock.from_datetime(wall.replace(fold=fold)) for fold in (0, 1))
    if by_old_offset <= by_new_offset:
        return [by_old_offset, by_new_offset]
    # Clocks skip it, and the jump lies between the two readings.
    between, offset = range(by_new_offset, by_old_offset + 1), wall.replace(fold=1).utcoffset()
    jumped = bisect_left(
        between, True, key=lambda m: clock.to_datetime(m).astimezone(zone).utcoffset() == offset
    )
    return [between[jumped]]
