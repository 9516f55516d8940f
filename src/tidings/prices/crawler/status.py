"""How far behind each host is, and why."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from tidings import clock
from tidings.prices.crawler import crawls, hosts, timing
from tidings.settings.crawler import Crawler
from tidings.storage.transaction import Tx


class CrawledHost(Struct):
    """`staleness` is the seconds by which its most overdue check is late."""

    host: str
    zone: str
    state: Literal["ok", "behind", "blocked", "throttled", "failing"]
    products: int
    due: int
    staleness: float
    # Requests a second, after any Crawl-delay.
    rate: float
    # The seconds that a request for each of its products takes at that rate.
    round_time: float
    read_at: datetime | None
    resting_until: datetime | None
    reason: str | None


def page(tx: Tx, settings: Crawler, after: str, limit: int, most: int) -> list[CrawledHost]:
    found = hosts.page(tx, after, limit)
    earliest = crawls.earliest_at(tx, [host.name for host in found])
    return [_describe(tx, settings, host, earliest.get(host.name, tx.now), most) for host in found]


def _describe(tx: Tx, settings: Crawler, host: hosts.Host, earliest: int, most: int) -> CrawledHost:
    products, due = crawls.count(tx, host.name, tx.now, most)
    gap = timing.gap(settings, host.name, host.crawl_delay) / clock.SECOND
    staleness = max(tx.now - earliest, 0) / clock.SECOND
    rest = host.rest
    return CrawledHost(
        host=host.name,
        zone=host.zone,
        state=rest.trouble if rest else "behind" if staleness > settings.interval else "ok",
        products=products,
        due=due,
        staleness=staleness,
        rate=1 / gap,
        round_time=round(products * gap, 3),
        read_at=clock.maybe_datetime(host.read_at),
        resting_until=clock.to_datetime(rest.until) if rest and rest.until > tx.now else None,
        reason=rest.reason if rest else None,
    )
