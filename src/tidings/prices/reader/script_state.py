"""The product in a page's scripts: a framework's state, a shop platform's variants, an analytics event.

Much of it is JavaScript rather than JSON, and it can run to megabytes. So this finds the product's name or
the variant's id, and reads only the keys of the object around it.
"""

# ruff: noqa: RUF001

import json
import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice

from tidings.prices import currencies
from tidings.prices.reader import claims, nuxt, schema
from tidings.prices.reader.claims import Claim, Offer
from tidings.prices.reader.page import Page, select

SOURCE = "script state"
_MAX_ANCHORS = 8
_REACH = 12_000

_BRACE = re.compile(rb"[{}]")
_TOKEN = re.compile(
    r"""(?: ["']?(?<!\w)(\w{1,40}+)["']?\s{0,9}+:\s{0,9}+ )?
        (?: ([{\[]) | ([}\]]) | "((?:[^"\\]++|\\.)*+)"? | '([^'\n]{0,300}+)' | ([\w.+-]++) )""",
    re.VERBOSE,
)
_NAME_KEY = re.compile(rb"""(?:name|title)\\?["']?\s{0,3}:\s{0,3}\\?["']$""", re.IGNORECASE)
_ID_KEY = re.compile(rb"""(?:id|sku|code|number)\\?["']?\s{0,3}:\s{0,3}\\?["']?$""", re.IGNORECASE)
_PRICE_PATH = re.compile(
    r"(?:price|pricing|prices)(?:value|amount|incvat|withtax|gross|(?:in)?cents)?$"
    r"|pric.*\.(?:value|amount|centamount|current|now|sales?|final|gross|raw|actual|selling)$"
)
_OTHER_PATH = re.compile(
    r"old|was|list\.?pric|\.list|compare|original|regular|retail|rrp|msrp|strike|previous|base|max|high|unit|ship"
    r"|deliver|sav|instal|month|member|cost|net|excl|without|related|recommend|similar|upsell|accessor|bundle"
    r"|warrant|addon|tier|plan|total"
)
_REDUCED_PATH = re.compile(r"sale|final|current|special|now|discounted|selling|offer|promo")
_TITLE_BREAK = re.compile(r" [-–|] ")
_VIEWED = re.compile(
    rb"""(?:ecomm_totalvalue["']?\s?:\s?["']?([\d.]{1,15})"""
    rb"""|ViewContent["'],\s{0,40}\{[^{}]{0,600}?value["']?\s?:\s?["']?([\d.]{1,15}))"""
)
_PAGE_PRODUCT = re.compile(rb'"(?:pageProps|props|data|state)":\s?\{\s?"product":\s?\{')
_STOCK_KEYS = ("available", "instock", "isinstock", "isavailable", "availableforsale", "availability")
_CURRENCY = re.compile(
    rb"""urrency(?:_?[cC]ode|Iso)?\\?["']?\s?[:=]\s?(?:\{"active":)?\\?["']([A-Z]{3})\\?["']"""
)


def claim(page: Page, names: list[str]) -> Claim | None:
    """What the objects that bear the product's name say, or else the page's `product` or its view event."""
    spellings = set()
    for name in {*names, *(_TITLE_BREAK.split(name)[0] for name in names)}:
        if len(name) > 2:
            escaped = json.dumps(name)[1:-1]
            spellings |= {name, escaped, escaped.replace("/", "\\/"), escaped.replace("&", "\\u0026")}
    offers = list(_offers(page, spellings, _NAME_KEY)) or list(islice(_unnamed_offers(page), 1))
    if not offers:
        return None
    votes = Counter(offer.amount for offer in offers)
    offers = sorted(
        {offer.amount: offer for offer in offers}.values(), key=lambda offer: -votes[offer.amount]
    )
    return Claim(SOURCE, offers, doubtful=True)


def variant_claim(page: Page) -> Claim | None:
    """The price of the variant that the URL names."""
    wanted = page.address.variant
    if found := _variation(page, wanted):
        return found
    identifiers = {value for value in wanted.values() if len(value) > 3 and any(map(str.isdigit, value))}
    offer = next(_offers(page, identifiers | {value.upper() for value in identifiers}, _ID_KEY), None)
    return Claim(SOURCE, [offer], named=True) if offer else None


def currency(page: Page, among: tuple[str, ...]) -> str | None:
    """The currency that scripts name most, of those that a sign may mean."""
    named = Counter(
        code[1].decode() for _, text in page.scripts for code in islice(_CURRENCY.finditer(text), 20)
    )
    fitting = (code for code, _ in named.most_common() if code in (among or currencies.CODES))
    return next(fitting, None)


def _states(page: Page) -> Iterator[bytes]:
    for attributes, text in page.scripts:
        if b"ld+json" not in attributes and b"NUXT_DATA" not in attributes:
            # Angular has its own escape for quotes.
            yield text.replace(b"&q;", b'"') if text.startswith(b"{&q;") else text
    # Inertia keeps its state in an attribute.
    if b'data-page="{' in page.markup:
        for node in select(page.root, "[data-page^='{']")[:1]:
            yield (node.attrs.get("data-page") or "").encode(errors="replace")


def _unnamed_offers(page: Page) -> Iterator[Offer]:
    for text in islice(_states(page), 300):
        if viewed := _VIEWED.search(text):
            offer = claims.priced((viewed[1] or viewed[2]).decode())
            yield from [offer] if offer.amount else []
        elif product := _PAGE_PRODUCT.search(text):
            yield from filter(None, [_offer(_enclosing_object(text, product.end()), False)])


def _offers(page: Page, spellings: set[str], key: re.Pattern[bytes]) -> Iterator[Offer]:
    tries, anchors = 200, _MAX_ANCHORS
    needles = sorted(spelling.encode(errors="replace") for spelling in spellings)[:8]
    for text in _states(page):
        for needle in needles:
            end = 0
            while (start := text.find(needle, end)) >= 0 and tries and anchors:
                end = start + len(needle)
                tries -= 1
                if text[end : end + 1] in b"\"'\\,}" and key.search(text, max(0, start - 20), start):
                    anchors -= 1
                    if offer := _offer(_enclosing_object(text, start), b"Shopify" in page.html):
                        yield offer
    for payload in islice((text for attributes, text in page.scripts if b"NUXT_DATA" in attributes), 1):
        for source in islice(nuxt.objects(payload, spellings, key), _MAX_ANCHORS):
            yield from filter(None, [_offer(source, False)])


def _enclosing_object(text: bytes, position: int) -> str:
    depth = 0
    for brace in reversed(list(_BRACE.finditer(text, max(0, position - _REACH), position))):
        depth += 1 if brace[0] == b"}" else -1
        if depth < 0:
            found = text[brace.start() : position + _REACH].decode(errors="replace")
            # State is often JSON inside a string.
            return found.replace('\\"', '"') if found.startswith('{\\"') else found
    return ""


def _fields(source: str) -> Iterator[tuple[str, str, bool]]:
    """The path and value of each field of the object that `source` starts with, and whether it is quoted."""
    path: list[str] = []
    for token in islice(_TOKEN.finditer(source), 600):
        key, opens, closes, double, single, bare = token.groups()
        key = (key or "").lower().replace("_", "")
        if opens:
            path.append(key)
        elif closes:
            del path[-1:]
            if not path:
                return
        elif key and len(path) < 7:
            yield ".".join([*filter(None, path), key]), double or single or bare or "", bare is None


def _offer(source: str, counts_cents: bool) -> Offer | None:
    found: list[tuple[int, bool, int, Offer]] = []
    code = available = None
    for path, value, quoted in _fields(source):
        if "currency" in path and value in currencies.CODES:
            code = code or value
        elif path in _STOCK_KEYS:
            available = claims.availability(value)
        elif "pric" in path and _PRICE_PATH.search(path) and not _OTHER_PATH.search(path):
            offer = claims.priced(value)
            if offer.amount and (quoted or value[0].isdigit()):
                if value.isdigit() and ("cent" in path or (counts_cents and not quoted)):
                    offer.amount = offer.amount.scaleb(-2)
                depth = path[: path.index("pric")].count(".")
                found.append((depth, not _REDUCED_PATH.search(path), len(found), offer))
    if not found:
        return None
    offer = min(found)[3]
    offer.currency, offer.available = code or offer.currency, available
    return offer


def _variation(page: Page, wanted: dict[str, str]) -> Claim | None:
    """WooCommerce keeps its variants as JSON in an attribute of the order form."""
    for form in select(page.root, "[data-product_variations]")[:1]:
        try:
            variations = json.loads(form.attrs.get("data-product_variations") or "", parse_float=str)
        except (ValueError, RecursionError):
            return None
        offers = []
        for variation in schema.things(variations):
            traits = next(iter(schema.things(variation.get("attributes"))), {})
            traits = traits | {"variation_id": variation.get("variation_id")}
            if all(key in traits and schema.word(traits[key]).lower() in (wanted[key], "") for key in wanted):
                offer = claims.priced(variation.get("display_price"))
                offer.available = claims.availability(variation.get("is_in_stock"))
                offers.append(offer)
        prices: set[Decimal | None] = {offer.amount for offer in offers}
        if len(prices) == 1 and None not in prices:
            return Claim(SOURCE, offers[:1], named=True)
    return None
