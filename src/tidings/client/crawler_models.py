"""The server's replies about crawling."""

from datetime import datetime
from decimal import Decimal

from msgspec import Struct


class PriceReading(Struct):
    """`source` says where the price was read, and `reason` why there is none."""

    url: str
    state: str
    price: Decimal | None
    currency: str | None
    title: str | None
    available: bool | None
    confident: bool
    source: str | None
    reason: str | None


class CrawledHost(Struct):
    """`staleness` is the seconds by which its most overdue check is late."""

    host: str
    zone: str
    state: str
    products: int
    due: int
    staleness: float
    rate: float
    round_time: float
    read_at: datetime | None
    resting_until: datetime | None
    reason: str | None
