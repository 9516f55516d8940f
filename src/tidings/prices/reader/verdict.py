"""Weighs a page's evidence."""

import msgspec
from selectolax.lexbor import LexborHTMLParser

from tidings.prices import amounts
from tidings.prices.reader.reading import Reading


def read_page(html: bytes, url: str, *, selector: str | None = None, charset: str | None = None) -> Reading:
    tree = LexborHTMLParser(html, encoding=True)
    for script in tree.css('script[type="application/ld+json"]'):
        try:
            product = msgspec.json.decode(script.text())
            offer = product["offers"][0] if isinstance(product["offers"], list) else product["offers"]
            return Reading(
                amount=amounts.parse(str(offer["price"]), machine=True)[0],
                currency=offer.get("priceCurrency"),
                title=product.get("name"),
                available="OutOfStock" not in offer.get("availability", ""),
                confident=True,
                source="JSON-LD",
                place="json-ld",
            )
        except (ValueError, LookupError, TypeError):
            continue
    return Reading(state="no_offer", source="The page shows no price.")
