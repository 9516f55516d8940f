"""What a caller writes about prices, and what the server answers."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any, Required, TypedDict

from msgspec import Struct

from tidings.client.fields import Digest, Id

# Not a float, which cannot hold most prices.
Money = Decimal | str | int


class RuleFields(TypedDict, total=False):
    """The first that is reached alerts. With none of them, any drop does."""

    target_price: Money | None
    percent_drop: Money | None
    back_in_stock: bool | None


class WatchFields(RuleFields, total=False):
    currency: str | None
    channels: Sequence[str] | None
    digest: Digest | None
    track_links: bool
    template: str | None


class UsersWatch(WatchFields, total=False):
    user: Required[Id]
    url: Required[str]


class FedPrice(TypedDict, total=False):
    url: Required[str]
    price: Required[Money]
    currency: Required[str]
    title: str | None
    available: bool | None
    observed_at: datetime | str | None


class WatchRule(Struct):
    target_price: Decimal | None
    percent_drop: Decimal | None
    back_in_stock: bool


class Product(Struct):
    """`price` is the last that was believed. `unconfirmed_price` is a later reading that is not."""

    id: str
    url: str
    title: str | None
    price: Decimal | None
    currency: str | None
    available: bool | None
    previous_price: Decimal | None
    confident: bool
    unconfirmed_price: Decimal | None
    state: str
    reason: str | None
    source: str | None
    checked_at: datetime | None
    watchers: int
    listed: bool
    fed: bool
    rule: WatchRule | None


class ListedProducts(Struct):
    items: list[Product]


class PriceChange(Struct):
    price: Decimal
    currency: str | None
    available: bool
    at: datetime


class Watch(Struct):
    """`state` is `watching`, `waiting` for a first price, or why it cannot alert; `reason` has the fix."""

    id: str
    user: str
    product: str
    url: str
    title: str | None
    price: Decimal | None
    currency: str | None
    available: bool | None
    unconfirmed_price: Decimal | None
    checked_at: datetime | None
    target_price: Decimal | None
    percent_drop: Decimal | None
    back_in_stock: bool
    imposed_rule: WatchRule | None
    start_price: Decimal | None
    alerted_price: Decimal | None
    state: str
    reason: str | None
    channels: list[str] | None
    digest: dict[str, Any] | None
    track_links: bool
    template: str | None
    created_at: datetime


class BadItem(Struct):
    index: int
    detail: str


class Watched(Struct):
    accepted: int
    errors: list[BadItem]


class Fed(Struct):
    """`stale` counts accepted items that were older than the stored price, and so changed nothing."""

    accepted: int
    stale: int
    errors: list[BadItem]
