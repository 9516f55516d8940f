"""Offers in schema.org's vocabulary, whichever syntax carried it. Keys are in lower case."""

# ruff: noqa: RUF001

import html
import re
from collections.abc import Iterator
from typing import Any

from tidings.prices.reader import claims
from tidings.prices.reader.address import Address
from tidings.prices.reader.claims import Claim, Offer
from tidings.prices.reader.page import MAX_TITLE, Page

Thing = dict[str, Any]

MAX_OFFERS = 1000
_IDENTIFIERS = ("sku", "gtin", "gtin8", "gtin12", "gtin13", "gtin14", "mpn", "productid")
_NOT_THE_PRICE = re.compile(
    r"list|strike|msrp|srp|regular|invoice|minimum|installment|downpayment|subscr", re.I
)
_USED = re.compile(r"used|refurb|damaged", re.IGNORECASE)
_TRAIT_BREAK = re.compile(r" [-–/|] |, ")


def things(value: object) -> list[Thing]:
    if isinstance(value, dict):
        return [value]
    if not isinstance(value, list):
        return []
    nested = (item for part in value[:MAX_OFFERS] for item in (part[:50] if type(part) is list else (part,)))
    return [item for item in nested if isinstance(item, dict)][:MAX_OFFERS]


def word(value: object) -> str:
    if isinstance(value, list) and value:
        value = value[0]
    if isinstance(value, dict):
        value = value.get("@value") or value.get("@id") or value.get("name")
    return str(value)[:2000] if isinstance(value, str | int) else ""


def claim(source: str, products: list[Thing], page: Page) -> Claim | None:
    """The offers of the product that the page is about, among those that it describes."""
    ranked = []
    for product in products[:100]:
        name = word(product.get("name"))[:MAX_TITLE]
        name = " ".join(html.unescape(name).split())
        ranked.append((_relevance(product, name, page, alone=len(products) == 1), name, product))
    if not ranked:
        return None
    best, name, _ = max(ranked, key=lambda entry: entry[0])
    offers: list[Offer] = []
    for relevance, other, product in ranked:
        # Variants are often listed as products of their own, under one name or under names that fit alike.
        if (relevance == best or (other and other == name)) and len(offers) < MAX_OFFERS:
            offers += _product_offers(product)
    if not offers or (best < 0.4 and len(products) > 1 and page.names and name):
        return None
    chosen = claims.choose(source, offers, page.address, name or None)
    # A page that a script fills in has only the shop's name for a title.
    chosen.doubtful |= best < (0.25 if page.headings else 0)
    return chosen


def _relevance(product: Thing, name: str, page: Page, *, alone: bool) -> float:
    relevance = page.is_about(name) if name and page.names else 0.4
    if alone and relevance >= 0.4:
        return relevance
    first_offer = next(iter(things(product.get("offers"))), {})
    if url := word(product.get("url")) or word(first_offer.get("url")):
        address = Address(url)
        relevance += 0.5 if page.address.is_page_of(address) else -0.2
        if address.variant and page.address.is_page_of(address):
            return 2.0
    if page.address.mentions(word(product.get("sku")) or "?"):
        relevance += 1
    return relevance


def _product_offers(product: Thing) -> list[Offer]:
    if variants := product.get("hasvariant"):
        offers = [offer for variant in things(variants) for offer in _offers(variant, limit=10)]
        if any(offer.amount for offer in offers):
            return offers
    return list(_offers(product, limit=MAX_OFFERS))


def _offers(product: Thing, limit: int) -> Iterator[Offer]:
    for entry in things(product.get("offers", product))[:limit]:
        inner = [
            _offer(entry | part, product) for part in things(entry.get("offers"))[: max(10, limit // 10)]
        ]
        if any(offer.amount for offer in inner):
            yield from inner
        else:
            yield _offer(entry, product)


def _offer(entry: Thing, product: Thing) -> Offer:
    currency = word(entry.get("pricecurrency"))
    offer = claims.priced(_value(entry.get("price")), currency)
    if specifications := entry.get("pricespecification"):
        offer = _specified(offer, things(specifications)[:10], currency)
    if not offer.amount and "lowprice" in entry:
        offer = claims.priced(_value(entry["lowprice"]), currency)
    if "highprice" in entry and offer.amount:
        highest = claims.priced(_value(entry["highprice"])).amount
        offer.highest = highest if highest and highest > offer.amount else None
    offer.available = claims.availability(word(entry.get("availability")))
    if condition := entry.get("itemcondition") or product.get("itemcondition"):
        offer.used = bool(_USED.search(word(condition)))
    offer.url = word(entry.get("url") or product.get("url"))
    item = next(iter(things(entry["itemoffered"])), product) if "itemoffered" in entry else product
    offer.identifiers = tuple(
        [word(thing[key]) for thing in (entry, item) for key in _IDENTIFIERS if key in thing]
    )
    traits = (entry.get("name"), item.get("size"), item.get("color"), item.get("name"))
    offer.traits = tuple(_TRAIT_BREAK.split(", ".join([word(part) for part in traits if part]).lower()))
    return offer


def _specified(stated: Offer, specifications: list[Thing], currency: str) -> Offer:
    """The price for anyone who buys one: not a list, member's, bulk or unit price. With VAT, if given."""
    found = []
    for entry in specifications:
        quantity = next(iter(things(entry.get("eligiblequantity"))), {})
        kind = word(entry.get("pricetype")) + word(entry.get("pricecomponenttype"))
        if (
            _NOT_THE_PRICE.search(kind.rpartition("/")[2])
            or re.search("Delivery|Payment", word(entry.get("@type")))
            or entry.keys() & {"validformembertier", "billingduration"}
            or word(quantity.get("minvalue")) not in ("", "0", "1")
        ):
            continue
        value = _value(entry.get("price", entry.get("minprice")))
        offer = claims.priced(value, word(entry.get("pricecurrency")) or currency)
        if offer.amount:
            net = word(entry.get("valueaddedtaxincluded")).lower() == "false"
            found.append(("referencequantity" in entry, net, "Sale" not in kind, offer.amount, offer))
    if not found:
        return stated
    per_unit, _, not_sale, _, best = min(found, key=lambda entry: entry[:4])
    if stated.amount and (not_sale or per_unit):
        stated.currency = stated.currency or best.currency
        return stated
    return best


def _value(value: object) -> object:
    """Some shops put a whole price object where a number belongs."""
    for _ in range(3):
        if isinstance(value, list) and value:
            value = value[0]
        elif isinstance(value, dict):
            value = next((value[key] for key in ("@value", "value", "amount", "sales") if key in value), None)
        else:
            break
    return value
