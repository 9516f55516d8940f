"""Amazon's price block and buy box. Its pages have no structured data, and dozens of other prices."""

import re
from decimal import Decimal

from selectolax.lexbor import LexborNode

from tidings.prices import amounts, currencies
from tidings.prices.reader import price_text, refusals, wording
from tidings.prices.reader.page import Page, select, text_of
from tidings.prices.reader.reading import Reading

_HOST = re.compile(r"(?:^|\.)amazon\.(?:com?\.)?[a-z]{2,3}(?::\d+)?$")
_PRICE = ".a-price:not(.a-text-price, [data-a-strike])"
# The first of each list that holds a price counts.
_BUY_BOX = (
    ("corePrice_feature_div", f"{_PRICE}, .apexPriceToPay"),
    ("price_inside_buybox", ""),
    ("newBuyBoxPrice", ""),
    ("buyNewSection", ".offer-price, .a-color-price"),
    ("kindle-price", ""),
    ("price", "span#price"),
)
_PRICE_BLOCK = (
    ("corePriceDisplay_desktop_feature_div", f".priceToPay, {_PRICE}"),
    ("corePrice_desktop", f".apexPriceToPay, {_PRICE}"),
    ("priceblock_dealprice", ""),
    ("priceblock_saleprice", ""),
    ("priceblock_ourprice", ""),
)
_USED = (("usedBuySection", ".offer-price, .a-color-price"),)
_IDS = {name for name, _ in _BUY_BOX + _PRICE_BLOCK + _USED} | {"productTitle", "outOfStock", "availability"}
_ELEMENT = re.compile(rb""" id=["'](%b)["']""" % "|".join(sorted(_IDS)).encode())
_ELEMENT_BYTES = 12_000


def serves(host: str) -> bool:
    return "amazon." in host and bool(_HOST.search(host))


def read(html: bytes, url: str) -> Reading:
    blocks = _Blocks(html, url)
    heading = blocks.element("productTitle")
    title = text_of(heading) if heading else None
    box, block = blocks.price(_BUY_BOX), blocks.price(_PRICE_BLOCK)
    stock = blocks.element("availability")
    sold_out = blocks.element("outOfStock") is not None or bool(
        stock and wording.SOLD_OUT.search(text_of(stock).lower())
    )
    used = blocks.price(_USED)
    if not (found := box or block or used):
        refusal = None if title else _refusal(Page(html[:300_000], url))
        why = "Amazon's price block and buy box are empty"
        return refusal or Reading(state="no_offer", title=title, available=False, source=why)
    amount, codes, is_range = found
    if used and used[0] == amount:
        source, place, confident = "Amazon's buy box, which offers a used copy", "amazon:used", False
    elif box and block and box[0] != block[0]:
        source, place, confident = (
            f"Amazon's buy box, but its price block says {block[0]}",
            "amazon:box",
            False,
        )
    else:
        source, place, confident = f"Amazon's {'buy box' if box else 'price block'}", "amazon", not is_range
    language = re.search(rb"""<html[^<>]{0,200}? lang=["']([\w-]{2,10})""", html[:20_000])
    return Reading(
        state="ambiguous" if is_range else "ok",
        amount=amount,
        currency=currencies.likeliest(codes, language[1].decode() if language else ""),
        title=title,
        available=not sold_out,
        confident=confident,
        source=source,
        place=place,
    )


def _refusal(page: Page) -> Reading | None:
    return refusals.refusal(page) or refusals.bare_refusal(page)


class _Blocks:
    """Parses only the few elements that matter, of a page of megabytes."""

    def __init__(self, html: bytes, url: str) -> None:
        self._html, self._url = html, url
        self._starts: dict[str, int] = {}
        for found in _ELEMENT.finditer(html):
            if (name := found[1].decode()) not in self._starts:
                self._starts[name] = html.rfind(b"<", 0, found.start())

    def element(self, name: str) -> LexborNode | None:
        if (start := self._starts.get(name, -1)) < 0:
            return None
        size = _ELEMENT_BYTES if self._html.startswith(b"<div", start) and name != "availability" else 1500
        page = Page(self._html[start : start + size], self._url)
        return next(iter(select(page.root, f"#{name}")), None)

    def price(self, places: tuple[tuple[str, str], ...]) -> tuple[Decimal, tuple[str, ...], bool] | None:
        """The amount, what its sign may mean, and whether it starts a range."""
        for name, query in places:
            if (element := self.element(name)) is None:
                continue
            for node in select(element, query)[:3] if query else [element]:
                found = [each for each in amounts.scan(price_text.of(node)) if each.currencies]
                if found and found[0].amount:
                    in_range = node.parent is not None and "a-price-range" in node.parent.attrs.sget("class")
                    spans = not query and found[-1].amount > found[0].amount
                    return found[0].amount, found[0].currencies, in_range or spans
        return None
