"""The plainest kind of small page, read without building a tree, in a fraction of the time.

That is one JSON-LD offer whose price is displayed right under the name, with no other price or word of being
sold out near it. Any other page gives None. A reading is the same as the full rules would give.
"""

import re
from functools import lru_cache

import msgspec

from tidings.prices import amounts
from tidings.prices.reader import claims, displayed, marks, markup
from tidings.prices.reader.price_text import DIGIT
from tidings.prices.reader.reading import Reading

_MAX_BYTES = 24_000
_OPENING = r"""<(?:div|p|span|strong|b)(?: (?:class|id)=["'][^"'<>]*+["'])?>"""
_NAME_AND_PRICE = re.compile(
    rf"<h1[^<>]*+>([^<&]{{1,200}}+)</h1>\s*+"
    rf"(?:<img [^<>]*+>\s*+)?((?:{_OPENING}\s*+){{1,2}}+)([^<&]{{1,24}}+)</"
)
_TEXT = re.compile(r">\s*+([^<>]++)")
_VALUE = re.compile(r"""["']([^"']*)["']""")


class _Offer(msgspec.Struct, rename="camel"):
    price: str | int | float
    price_currency: str
    availability: str
    item_condition: str = ""
    # Typed so that an offer that has any of these is left to the full rules.
    price_specification: None = None
    high_price: None = None
    offers: None = None


class _Product(msgspec.Struct, rename="camel"):
    name: str
    offers: _Offer | tuple[_Offer]
    has_variant: None = None
    item_condition: None = None


_decode = msgspec.json.Decoder(_Product).decode


def read(html: bytes, url: str) -> Reading | None:
    if len(html) > _MAX_BYTES or "?" in url or "#" in url:
        return None
    rest, scripts = markup.split(html)
    documents = [text for attributes, text in scripts if b"ld+json" in attributes]
    if len(documents) != 1 or b"itemprop" in rest:
        return None
    try:
        product, page = _decode(documents[0]), rest.decode()
    except (ValueError, RecursionError):
        return None
    top = _NAME_AND_PRICE.match(page, max(0, page.find("<h1")))
    if not top or " ".join(top[1].split()) != product.name or not _marks_a_price(top[2]):
        return None
    stated = product.offers if isinstance(product.offers, _Offer) else product.offers[0]
    offer = claims.priced(stated.price, stated.price_currency)
    available = _availability(stated.availability)
    shown = amounts.tidy(top[3])
    written = next(amounts.scan(shown), None)
    if (
        written is None
        or (written.amount, written.start, written.end) != (offer.amount, 0, len(shown))
        or offer.currency not in written.currencies
        or available is None
        or not stated.item_condition.endswith("NewCondition" if stated.item_condition else "")
        or not _is_undisputed(page, top.end(), available)
    ):
        return None
    return Reading(
        amount=offer.amount,
        currency=offer.currency,
        title=product.name,
        available=available,
        confident=True,
        source="JSON-LD, confirmed by the displayed price",
        place="json-ld",
    )


_availability = lru_cache(maxsize=32)(claims.availability)


@lru_cache(maxsize=256)
def _marks_a_price(openings: str) -> bool:
    return marks.of_classes(" ".join(_VALUE.findall(openings))) & ~marks.REDUCED == marks.PRICED


def _is_undisputed(page: str, price_end: int, available: bool) -> bool:
    following = _TEXT.findall(page, price_end)
    if following and marks.of_words("", following[0][:40].lower()):
        return False
    for text in following[:7]:
        if len(text) <= displayed.MAX_TEXT and DIGIT.search(text):
            found = amounts.scan(amounts.tidy(text))
            if len(text) < 25 or "&" in text or any(each.currencies for each in found):
                return False
    texts = (*following[:25], *_TEXT.findall(page, 0, price_end)[1:]) if available else ()
    return all(len(text) > 70 or displayed.stock_words(text.rstrip()) != "sold out" for text in texts)
