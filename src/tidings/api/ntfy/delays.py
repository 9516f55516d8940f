"""When a `Delay` ends."""

import re
from datetime import UTC, datetime, time, timedelta, tzinfo

_UNITS = {
    name: seconds
    for seconds, names in {
        0.001: "ms",
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hour hours",
        86_400: "d day days",
        604_800: "week weeks",
    }.items()
    for name in names.split()
}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_WEEKDAY_OF = {name: number for number, day in enumerate(_WEEKDAYS) for name in (day, day[:3])}
_LONGEST = 100

_AMOUNT = re.compile(rf"(\d+(?:\.\d+)?) ?({'|'.join(_UNITS)})(?![a-z]) ?")
_DURATION = re.compile(rf"(?:in )?(?:{_AMOUNT.pattern})+")
_DAY = re.compile(rf"\b(?:on )?(today|tomorrow|{'|'.join(_WEEKDAY_OF)})\b")
_TIME = re.compile(r"(?:at )?(\d\d?)(?::(\d\d))? ?(am|pm)?")


def end_of(delay: str, now: datetime, zone: tzinfo | None = None) -> datetime | None:
    """None for what cannot be read. A time of day is in `zone`, by default the machine's."""
    if len(delay) > _LONGEST:
        return None
    text = " ".join(delay.lower().replace(",", " ").split())
    try:
        if text.isdecimal():
            return datetime.fromtimestamp(int(text), UTC)
        if _DURATION.fullmatch(text):
            return now + timedelta(seconds=sum(float(n) * _UNITS[unit] for n, unit in _AMOUNT.findall(text)))
        return _next_occurrence(text, now, zone)
    except (ValueError, OverflowError, OSError):
        return None


def _next_occurrence(text: str, now: datetime, zone: tzinfo | None) -> datetime:
    local = now.astimezone(zone)
    day = named[1] if (named := _DAY.search(text)) else None
    rest = _DAY.sub("", text, count=1).strip()
    clock_time = local.time() if day and not rest else _time_of_day(rest)

    def after(days: int) -> datetime:
        return datetime.combine(local.date() + timedelta(days), clock_time, zone).astimezone(UTC)

    if day in ("today", "tomorrow"):
        return after(day == "tomorrow")
    days, period = ((_WEEKDAY_OF[day] - local.weekday()) % 7, 7) if day else (0, 1)
    return after(days) if after(days) > now else after(days + period)


def _time_of_day(text: str) -> time:
    found = _TIME.fullmatch(text.replace("noon", "12pm"))
    if not found or not (found[2] or found[3]) or (found[3] and not 1 <= int(found[1]) <= 12):
        raise ValueError(text)
    hour = int(found[1]) % 12 + (12 if found[3] == "pm" else 0) if found[3] else int(found[1])
    return time(hour, int(found[2] or 0))
