from typing import Annotated

from msgspec import Meta, Struct

from tidings.actions.views import Page
from tidings.api.call import Call, Paging
from tidings.api.routing import Access, Routes
from tidings.inputs import Input
from tidings.prices import urls
from tidings.prices.crawler import status
from tidings.prices.sources.contract import State

routes = Routes("Crawler")


class ToRead(Input):
    url: str

    def __post_init__(self) -> None:
        self.url = urls.canonical("url", self.url)


class HostQuery(Paging):
    """`count_up_to` bounds the work for a large host, whose `products`, `due` and `round_time` it cuts."""

    count_up_to: Annotated[int, Meta(ge=1, le=10**12)] = 10**12


class PriceReading(Struct):
    """`source` says where the price was read, and `reason` why there is none."""

    url: str
    state: State
    price: str | None
    currency: str | None
    title: str | None
    available: bool | None
    confident: bool
    source: str | None
    reason: str | None


@routes.add("POST /v1/prices/read")
async def read_price(call: Call, body: ToRead) -> PriceReading:
    """Read a product's price once, and store nothing. It waits its turn at the host, for up to 25 s."""
    call.core.guard.check_url("url", body.url)
    found = await call.services.prices.crawler.read(body.url)
    return PriceReading(
        url=body.url,
        state=found.state,
        price=None if found.amount is None else f"{found.amount:f}",
        currency=found.currency,
        title=found.title,
        available=found.available,
        confident=found.confident,
        source=found.source if found.source not in ("", found.reason) else None,
        reason=found.reason,
    )


@routes.add("GET /v1/prices/hosts", access=Access.OPERATOR)
async def list_crawled_hosts(call: Call, query: HostQuery) -> Page[status.CrawledHost]:
    """List the hosts that are crawled, for all apps: how stale each is, and why it is left alone."""
    after = call.place(query.cursor, str) or ""
    settings = call.core.settings.crawler
    found = await call.core.database.read(status.page, settings, after, query.limit + 1, query.count_up_to)
    return call.page(found, query.limit, lambda host: host.host, lambda host: host)
