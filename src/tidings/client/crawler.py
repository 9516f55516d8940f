"""The crawler."""

from tidings.client.calling import Calling
from tidings.client.crawler_models import CrawledHost, PriceReading
from tidings.client.models import Page
from tidings.client.steps import Pager, Steps, listing, operation
from tidings.client.wire import path


class CrawlerCalls(Calling):
    @operation
    def read_price(self, url: str) -> Steps[PriceReading]:
        """Have the server read a product's price once, in the host's next turn. Nothing is stored."""
        return self._call(PriceReading, "POST", path("prices", "read"), {"url": url})

    @listing
    def crawled_hosts(
        self, *, count_up_to: int | None = None, limit: int | None = None
    ) -> Pager[CrawledHost]:
        """How stale each host is, and why it is left alone. It needs an operator key."""
        return self._list(Page[CrawledHost], path("prices", "hosts"), limit, count_up_to=count_up_to)
