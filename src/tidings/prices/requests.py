"""Watches and prices as a caller writes them."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated

from msgspec import Meta

from tidings import inputs
from tidings.inputs import Input
from tidings.prices import rules, urls
from tidings.prices.alerts import Style
from tidings.prices.rules import Rule


class RuleFields(Input):
    """The first that is reached alerts. With none of them, any drop does."""

    target_price: Decimal | None = None
    percent_drop: Decimal | None = None
    back_in_stock: bool | None = False

    def __post_init__(self) -> None:
        self.rule()

    def rule(self) -> Rule:
        return _rule(self.target_price, self.percent_drop, self.back_in_stock)


class NewWatch(Style, kw_only=True):
    """The first of its rules that is reached alerts. With none, any drop does. `currency` is that of
    `target_price`, and defaults to the product's."""

    url: str
    target_price: Decimal | None = None
    percent_drop: Decimal | None = None
    back_in_stock: bool | None = False
    currency: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.url = urls.canonical("url", self.url)
        if self.currency is not None:
            self.currency = rules.currency_code("currency", self.currency)
        self.rule()

    def rule(self) -> Rule:
        return _rule(self.target_price, self.percent_drop, self.back_in_stock)


class UsersWatch(NewWatch, kw_only=True):
    user: str | int

    def __post_init__(self) -> None:
        super().__post_init__()
        self.user = inputs.name("user", self.user)


class FedPrice(Input, gc=False):
    url: str
    price: Decimal
    currency: str
    title: str | None = None
    available: bool | None = None
    observed_at: Annotated[datetime, Meta(tz=True)] | None = None

    def __post_init__(self) -> None:
        self.url = urls.canonical("url", self.url)
        self.price = rules.money("price", self.price)
        self.currency = rules.currency_code("currency", self.currency)


def _rule(target: Decimal | None, percent: Decimal | None, back_in_stock: bool | None) -> Rule:
    if target is not None and not (target := rules.money("target_price", target)):
        raise ValueError("`target_price` must be above 0, since a price of zero never alerts")
    if percent is not None and not (percent.is_finite() and 0 <= percent <= 100):
        raise ValueError("`percent_drop` must be from 0 to 100")
    return Rule(
        target, None if percent is None else rules.money("percent_drop", percent), bool(back_in_stock)
    )
