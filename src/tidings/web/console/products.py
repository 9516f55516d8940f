"""Products, their prices and watches, and the crawler's hosts."""

from datetime import datetime
from typing import Any

import msgspec

from tidings import clock
from tidings.api.routes import crawler, prices
from tidings.api.routing import Content
from tidings.prices.views import PriceChange, Product
from tidings.web.console import charts, entries
from tidings.web.console.pages import Pages
from tidings.web.console.visit import Visit
from tidings.web.markup import Markup

routes = Pages()

_LIST = "/console/products"
_RULE = ("target_price", "percent_drop", "back_in_stock")
_CHARTED_CHANGES = 200
_COUNTED_AT_A_HOST = 20_000


@routes.page(_LIST)
async def product_list(visit: Visit) -> Content:
    page = await entries.filtered(visit, prices.list_products, "url")
    return visit.show("products.html", page=_exact(page))


@routes.form(_LIST, page=product_list)
async def add_products(visit: Visit) -> Content:
    with entries.by_line(visit.form, "urls"):
        listed = await visit.api(prices.add_products, body={"urls": entries.lines(visit.form, "urls")})
    first, *others = {product.id for product in listed.items}
    if others:
        return visit.done(f"Listed {1 + len(others):,} products.", to=_LIST)
    return visit.done("The product was listed.", to=f"{_LIST}/{first}")


@routes.page(f"{_LIST}/read")
async def reading_page(visit: Visit, **outcome: Any) -> Content:
    return visit.show("price_reading.html", **outcome)


@routes.form(f"{_LIST}/read", page=reading_page)
async def read_once(visit: Visit) -> Content:
    reading = await visit.api(crawler.read_price, body={"url": visit.form.get("url")})
    return await reading_page(visit, reading=reading)


@routes.page(f"{_LIST}/hosts")
async def host_list(visit: Visit) -> Content:
    most = None if visit.query.get("count") == "all" else _COUNTED_AT_A_HOST
    query = visit.query.filled("cursor") | {"limit": 25} | ({"count_up_to": most} if most else {})
    return visit.show("hosts.html", page=await visit.api(crawler.list_crawled_hosts, query=query), most=most)


@routes.page(_LIST + "/{product}")
async def product_page(visit: Visit, product: int) -> Content:
    found = await visit.api(prices.get_product, product=product)
    history = await visit.api(prices.product_history, product=product, query={"limit": _CHARTED_CHANGES})
    query = visit.query.filled("cursor") | {"limit": 25}
    return visit.show(
        "product.html",
        product=_exact(found),
        chart=_chart(found, history.items),
        page=_exact(await visit.api(prices.product_watches, product=product, query=query)),
    )


@routes.page(_LIST + "/{product}/history")
async def history_page(visit: Visit, product: int) -> Content:
    page = await visit.api(prices.product_history, product=product, query=visit.query.filled("cursor"))
    found = await visit.api(prices.get_product, product=product)
    return visit.show("price_history.html", product=found, page=_exact(page))


@routes.form(_LIST + "/{product}", page=product_page)
async def change(visit: Visit, product: int) -> Content:
    await visit.api(prices.change_product, product=product, body=visit.form.filled("listed", "fed"))
    return visit.done("The product was changed.", to=f"{_LIST}/{product}")


@routes.form(_LIST + "/{product}/rule", page=product_page)
async def impose_rule(visit: Visit, product: int) -> Content:
    await visit.api(prices.impose_rule, product=product, body=visit.form.filled(*_RULE))
    return visit.done("The rule now holds for every watcher.", to=f"{_LIST}/{product}")


@routes.form(_LIST + "/{product}/rule/lift", page=product_page)
async def lift_rule(visit: Visit, product: int) -> Content:
    await visit.api(prices.lift_rule, product=product)
    return visit.done("Watchers have their own rules back.", to=f"{_LIST}/{product}")


@routes.form(_LIST + "/{product}/watches", page=product_page)
async def add_watch(visit: Visit, product: int) -> Content:
    url = (await visit.api(prices.get_product, product=product)).url
    await visit.api(prices.watch, user=visit.form.get("user"), body=visit.form.filled(*_RULE) | {"url": url})
    return visit.done("The watch was saved.", to=f"{_LIST}/{product}")


@routes.form(_LIST + "/{product}/watches/{watch}/confirm", page=product_page)
async def confirm_watch(visit: Visit, product: int, watch: int) -> Content:
    body = visit.form.filled("price")
    await visit.api(prices.confirm_watch, user=visit.form.raw("user"), watch=watch, body=body)
    return visit.done("The price was confirmed.", to=f"{_LIST}/{product}")


@routes.form(_LIST + "/{product}/watches/{watch}/end", page=product_page)
async def end_watch(visit: Visit, product: int, watch: int) -> Content:
    await visit.api(prices.unwatch, user=visit.form.raw("user"), watch=watch)
    return visit.done("The watch was ended.", to=f"{_LIST}/{product}")


def _exact(reply: object) -> Any:
    """With amounts as text, since a template would make floats of them and show 19.90 as 19.9."""
    return msgspec.to_builtins(reply, builtin_types=[datetime])


def _chart(product: Product, newest_first: list[PriceChange]) -> Markup | None:
    """In the product's present currency, up to now."""
    changes = [change for change in reversed(newest_first) if change.currency == product.currency]
    if not changes:
        return None
    amounts = [float(change.price) for change in changes]
    return charts.over_time(
        "Price",
        [*(change.at for change in changes), max(changes[-1].at, clock.to_datetime(clock.now()))],
        {product.currency or "Price": [*amounts, amounts[-1]]},
        kind="steps",
        unit=lambda amount: f"{amount:,.2f}".removesuffix(".00"),
        from_zero=False,
    )
