"""Products and watches as callers are shown them."""

from datetime import datetime
from decimal import Decimal
from typing import Any

import msgspec
from msgspec import Struct

from tidings import clock
from tidings.prices import history, products, rules, standing, watches, wording


class WatchRule(Struct):
    target_price: Decimal | None
    percent_drop: Decimal | None
    back_in_stock: bool


class Product(Struct, kw_only=True):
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


class PriceChange(Struct):
    price: Decimal
    currency: str | None
    available: bool
    at: datetime


class Watch(Struct, kw_only=True):
    """`state` is `watching`, `waiting` for a first price, or why it cannot alert; `reason` then has the fix.
    `imposed_rule` is the operator's, which stands in for the watch's own."""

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


def product(stored: products.Product) -> Product:
    status = stored.status
    offer, guess = status.offer, status.guess
    return Product(
        id=str(stored.id),
        url=stored.url,
        title=status.title,
        price=offer.price if offer else None,
        currency=shown.currency if (shown := offer or guess) else None,
        available=not status.sold_out if shown or status.sold_out else None,
        previous_price=status.previous_price,
        confident=bool(offer and offer.doubt is None and not guess),
        unconfirmed_price=guess.price if guess else None,
        state=status.state,
        reason=status.reason,
        source=status.source or None,
        checked_at=clock.maybe_datetime(status.checked_at),
        watchers=stored.watchers,
        listed=stored.listed,
        fed=stored.fed,
        rule=_rule(status.rule),
    )


def change(row: history.Change) -> PriceChange:
    entry = row.entry
    return PriceChange(entry.price, entry.currency, entry.available, clock.to_datetime(entry.at))


def watch(stored: watches.Watch, user: str, of: products.Product, style: dict[str, Any]) -> Watch:
    status, found = of.status, standing.obstacle(stored, of.status)
    offer = status.offer if status.offer and standing.heeds(stored, status.offer) else None
    doubted = status.guess or (status.offer if found and found.kind == "unconfident" else None)
    shown = offer or doubted
    return Watch(
        id=str(stored.id),
        user=user,
        product=str(of.id),
        url=of.url,
        title=status.title,
        price=offer.price if offer else None,
        currency=stored.currency or (shown.currency if shown else None),
        available=not status.sold_out if shown or status.sold_out else None,
        unconfirmed_price=doubted.price if doubted else None,
        checked_at=clock.maybe_datetime(status.checked_at),
        target_price=stored.rule.target_price,
        percent_drop=stored.rule.percent_drop,
        back_in_stock=stored.rule.back_in_stock,
        imposed_rule=_rule(status.rule),
        start_price=stored.baseline,
        alerted_price=None if stored.alerted is None else rules.amount(stored.alerted),
        state=found.kind if found else "waiting" if stored.baseline is None else "watching",
        reason=wording.obstacle(of, found.kind, stored.currency) if found else None,
        channels=style.get("channels"),
        digest=msgspec.to_builtins(style.get("digest")),
        track_links=style.get("track_links", False),
        template=style.get("template"),
        created_at=clock.to_datetime(stored.created_at),
    )


def _rule(rule: rules.Rule | None) -> WatchRule | None:
    return WatchRule(rule.target_price, rule.percent_drop, rule.back_in_stock) if rule else None
