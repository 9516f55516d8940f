"""Short links: what a caller writes, and what the server replies."""

from datetime import date, datetime
from typing import Required, TypedDict

from msgspec import Struct

from tidings.client.models import Problem


class LinkFields(TypedDict, total=False):
    title: str | None
    expires_at: datetime | str | None
    expires_in_days: float | None


class LinkOptions(LinkFields, total=False):
    alias: str | None
    idempotency_key: str | None


class NewLink(LinkOptions, total=False):
    url: Required[str]


class LinkChanges(LinkFields, total=False):
    url: str


class Link(Struct):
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


class LinkBatchItem(Struct):
    """Either the link, or `error`."""

    alias: str | None = None
    short_url: str | None = None
    url: str | None = None
    expires_at: datetime | None = None
    error: Problem | None = None


class LinkBatchReceipt(Struct):
    items: list[LinkBatchItem]


class DayClicks(Struct):
    day: date
    clicks: int
    bot_clicks: int


class LinkStats(Struct):
    clicks: int
    bot_clicks: int
    days: list[DayClicks]
    referrers: dict[str, int]
    devices: dict[str, int]


class TrackedLink(Struct):
    url: str
    clicks: int
    bot_clicks: int
