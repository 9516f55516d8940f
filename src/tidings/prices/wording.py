"""What alerts and notices say."""

from decimal import Decimal

from tidings.prices import urls
from tidings.prices.products import Product
from tidings.prices.status import Offer, one_line

_MAX_REASON = 300
_OBSTACLES = {
    "blocked": "The shop turns our checks away. We go on trying, but to be sure, watch it at another shop.",
    "forbidden": "The shop's robots.txt forbids checking this page. Watch the product at another shop.",
    "ambiguous": "The page shows several prices. Choose your size or variant there, and watch that address.",
    "not_found": "The page was not found. Check its address, and watch the right one.",
    "failed": "The page cannot be fetched or read. Check that its address leads to one product.",
    "no_offer": "The page shows no price. Unless it is sold out, check that the address is the product's.",
    "no_price": "The shop gives no price, or one of zero. Check the page, or watch it at another shop.",
    "retired": "The page is gone, so it is checked no more. If the product has moved, watch its new address.",
}


def name(product: Product) -> str:
    return product.status.title or f"The product at {urls.host(product.url)[:100]}"


def price(amount: Decimal, currency: str | None) -> str:
    return f"{amount:,f} {currency or ''}".rstrip()


def drop(product: Product, offer: Offer, previous: Decimal | None) -> tuple[str, str]:
    """A title and a body."""
    now = price(offer.price, offer.currency)
    if previous is None or previous <= offer.price:
        return f"{name(product)} is {now}", "It is within the price that you are watching for."
    percent = int((previous - offer.price) * 100 / previous)
    share = f" {percent}%" if percent else ""
    return f"{name(product)} dropped to {now}", f"Down{share} from {price(previous, offer.currency)}."


def restock(product: Product, offer: Offer) -> tuple[str, str]:
    return f"{name(product)} is back in stock", f"It costs {price(offer.price, offer.currency)}."


def obstacle(product: Product, kind: str, currency: str | None) -> str:
    """The reason and the fix, for a watch in this `currency`."""
    status = product.status
    if kind == "unconfident" and (guess := status.guess or status.offer):
        return (
            f"The price looks like {price(guess.price, guess.currency)}, but the page leaves doubt. "
            "If that is right, confirm the watch."
        )
    if kind == "other_currency" and status.offer:
        return (
            f"The price is in {status.offer.currency or 'an unknown currency'}, and the watch is in "
            f"{currency or 'an unknown one'}. Watch the product again, with a rule in the shop's currency."
        )
    if kind in ("failed", "not_found") and status.reason:
        return f"{_OBSTACLES[kind]} ({one_line(status.reason[:_MAX_REASON]).rstrip('.')}.)"
    return _OBSTACLES[kind]
