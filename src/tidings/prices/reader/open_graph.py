"""The price in the meta tags that social networks read."""

from tidings.prices.reader import claims
from tidings.prices.reader.claims import Claim
from tidings.prices.reader.page import Page

_PRICES = ("product:sale_price:amount", "product:price:amount", "og:price:amount", "og:product:price:amount")
_LOOSE_PRICES = ("product:price", "og:price", "price")
_CURRENCIES = ("product:price:currency", "og:price:currency", "product:sale_price:currency", "og:currency")


def currency(page: Page) -> str | None:
    return next(filter(None, map(page.meta.get, _CURRENCIES)), None)


def claim(page: Page) -> Claim | None:
    meta = page.meta
    for key in (*_PRICES, *_LOOSE_PRICES):
        if key in meta and (offer := claims.priced(meta[key], currency(page))).amount:
            offer.available = claims.availability(
                meta.get("product:availability") or meta.get("og:availability")
            )
            offer.used = meta.get("product:condition", "").lower() in ("used", "refurbished")
            return Claim("Open Graph", [offer])
    return None
