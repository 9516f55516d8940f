"""Price alerts."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar, Unpack

from tidings.client import wire
from tidings.client.crawler import CrawlerCalls
from tidings.client.fields import Id
from tidings.client.models import Page
from tidings.client.price_models import (
    BadItem,
    Fed,
    FedPrice,
    ListedProducts,
    Money,
    PriceChange,
    Product,
    RuleFields,
    UsersWatch,
    Watch,
    Watched,
    WatchFields,
)
from tidings.client.steps import Pager, Steps, listing, operation
from tidings.client.wire import Raw, path

T = TypeVar("T")

_MOST_ITEMS = 10_000
_MOST_BYTES = 4_000_000


class PriceCalls(CrawlerCalls):
    @operation
    def watch(self, user: Id, url: str, **fields: Unpack[WatchFields]) -> Steps[Watch]:
        """Alert a user when a product's price drops. A repeat for the same product replaces the rule."""
        return self._call(Watch, "POST", path("users", user, "watches"), {"url": url, **fields})

    @operation
    def watch_many(self, items: Iterable[UsersWatch]) -> Steps[Watched]:
        """Start or change any number of watches. Bad items raise nothing: see the result's `errors`."""
        total = Watched(0, [])
        for start, _, body in _batches("items", items):
            result = yield from self._call(Watched, "POST", path("watches"), body)
            total.accepted += result.accepted
            total.errors += [BadItem(start + error.index, error.detail) for error in result.errors]
        return total

    @listing
    def watches(self, user: Id, *, limit: int | None = None) -> Pager[Watch]:
        return self._list(Page[Watch], path("users", user, "watches"), limit)

    @operation
    def get_watch(self, user: Id, watch: Id) -> Steps[Watch]:
        return self._call(Watch, "GET", path("users", user, "watches", watch))

    @listing
    def watch_history(self, user: Id, watch: Id, *, limit: int | None = None) -> Pager[PriceChange]:
        return self._list(Page[PriceChange], path("users", user, "watches", watch, "history"), limit)

    @operation
    def confirm_watch(self, user: Id, watch: Id, *, price: Money | None = None) -> Steps[Watch]:
        """Trust an unconfident reading, and later ones from its place. With `price`, only if it is that."""
        route = path("users", user, "watches", watch, "confirm")
        return self._call(Watch, "POST", route, wire.given(price=price))

    @operation
    def delete_watch(self, user: Id, watch: Id) -> Steps[None]:
        return self._do("DELETE", path("users", user, "watches", watch))

    @operation
    def feed_prices(self, items: Iterable[FedPrice]) -> Steps[Fed]:
        """Feed any number of a shop's own prices. Bad items raise nothing: see the result's `errors`."""
        total = Fed(0, 0, [])
        for start, some, body in _batches("items", items):
            # Several prices of one product, fed twice, would look like a second rise and fall.
            repeatable = len({str(item.get("url")) for item in some}) == len(some)
            result = yield from self._call(Fed, "POST", path("prices"), body, repeatable=repeatable)
            total.accepted += result.accepted
            total.stale += result.stale
            total.errors += [BadItem(start + error.index, error.detail) for error in result.errors]
        return total

    @operation
    def add_products(self, urls: Sequence[str]) -> Steps[list[Product]]:
        """Crawl these pages, watched or not. Returns the product of each."""
        found: list[Product] = []
        for _, _, body in _batches("urls", [urls] if isinstance(urls, str) else urls):
            found += (yield from self._call(ListedProducts, "POST", path("products"), body)).items
        return found

    @listing
    def products(self, *, url: str | None = None, limit: int | None = None) -> Pager[Product]:
        """Every product, or the one that `url` names."""
        return self._list(Page[Product], path("products"), limit, url=url)

    @operation
    def get_product(self, product: Id) -> Steps[Product]:
        return self._call(Product, "GET", path("products", product))

    @operation
    def change_product(
        self, product: Id, *, listed: bool | None = None, fed: bool | None = None
    ) -> Steps[Product]:
        """A product is crawled while it is `listed` or watched, unless it is `fed`."""
        return self._call(Product, "PATCH", path("products", product), wire.given(listed=listed, fed=fed))

    @listing
    def price_history(self, product: Id, *, limit: int | None = None) -> Pager[PriceChange]:
        """Newest first."""
        return self._list(Page[PriceChange], path("products", product, "history"), limit)

    @listing
    def product_watches(self, product: Id, *, limit: int | None = None) -> Pager[Watch]:
        return self._list(Page[Watch], path("products", product, "watches"), limit)

    @operation
    def set_product_rule(self, product: Id, **fields: Unpack[RuleFields]) -> Steps[Product]:
        """Set one rule for all of a product's watchers, in the place of their own."""
        return self._call(Product, "PUT", path("products", product, "rule"), fields)

    @operation
    def delete_product_rule(self, product: Id) -> Steps[None]:
        return self._do("DELETE", path("products", product, "rule"))


def _batches(field: str, items: Iterable[T]) -> Iterator[tuple[int, list[T], Raw]]:
    """Bodies within the server's limits, each with its items and the index of the first."""

    def body() -> Raw:
        return Raw("application/json", b'{"%b":[%b]}' % (field.encode(), b",".join(encoded)))

    some: list[T] = []
    encoded: list[bytes] = []
    start = size = 0
    for item in items:
        text = wire.encode(item)
        if some and (len(some) == _MOST_ITEMS or size + len(text) > _MOST_BYTES):
            yield start, some, body()
            start, some, encoded, size = start + len(some), [], [], 0
        some.append(item)
        encoded.append(text)
        size += len(text) + 1
    if some:
        yield start, some, body()
