"""Links and their clicks, as the API shows them."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from urllib.parse import quote

from msgspec import Struct

from tidings import clock
from tidings.links import store
from tidings.links.click_store import Tally, Totals
from tidings.links.visitors import Device

_DIRECT = "(direct)"
_MOST_REFERRERS = 100
_FORMULA = ("=", "+", "-", "@", "\t", "\r", "'")

LINK_COLUMNS = ("alias", "short_url", "url", "title", "created_at", "expires_at", "clicks", "bot_clicks")


class Link(Struct, gc=False):
    """`state` is `active`, `expired` or `blocked`. `clicks` are those of people."""

    alias: str
    short_url: str
    url: str
    title: str | None
    created_at: datetime
    expires_at: datetime | None
    state: str
    clicks: int
    bot_clicks: int


class DayClicks(Struct):
    day: date
    clicks: int
    bot_clicks: int


class LinkStats(Struct):
    """Days are in UTC, and those without a click are left out. `referrers` has the 100 commonest hosts."""

    clicks: int
    bot_clicks: int
    days: list[DayClicks]
    referrers: dict[str, int]
    devices: dict[str, int]


class TrackedLink(Struct):
    url: str
    clicks: int
    bot_clicks: int


def short_url(base: str, alias: str) -> str:
    return f"{base}/{alias if alias.isascii() and alias.isalnum() else quote(alias)}"


def link(stored: store.Link, base: str, state: str, totals: Totals) -> Link:
    return Link(
        stored.alias,
        short_url(base, stored.alias),
        stored.url,
        stored.title,
        clock.to_datetime(stored.created_at),
        clock.maybe_datetime(stored.expires_at),
        state,
        stored.earlier_clicks + totals.clicks,
        totals.bot_clicks,
    )


def stats(tallies: list[Tally]) -> LinkStats:
    days: dict[int, DayClicks] = {}
    referrers: Counter[str] = Counter()
    devices: Counter[str] = Counter()
    for tally in tallies:
        day = days.get(tally.day) or days.setdefault(tally.day, DayClicks(_date(tally.day), 0, 0))
        if tally.device == Device.bot:
            day.bot_clicks += tally.clicks
        else:
            day.clicks += tally.clicks
            referrers[tally.referrer or _DIRECT] += tally.clicks
            devices[Device(tally.device).name] += tally.clicks
    return LinkStats(
        clicks=devices.total(),
        bot_clicks=sum(day.bot_clicks for day in days.values()),
        days=list(days.values()),
        referrers=dict(referrers.most_common(_MOST_REFERRERS)),
        devices=dict(devices.most_common()),
    )


def stats_as_csv(tallies: list[Tally]) -> bytes:
    rows = ((_date(t.day), Device(t.device).name, t.referrer, t.clicks) for t in tallies)
    return as_csv([("day", "device", "referrer", "clicks"), *rows])


def links_as_csv(links: list[Link]) -> bytes:
    return as_csv([getattr(each, column) for column in LINK_COLUMNS] for each in links)


def as_csv(rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    # All text is quoted, or a spreadsheet that splits at semicolons would find a formula inside a URL.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()


def _cell(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA) else value


def _date(day: int) -> date:
    return clock.to_datetime(day * clock.DAY).date()
