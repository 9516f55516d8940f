"""What a page states for machines, and the choice among a product's offers."""

import re
from decimal import Decimal

import msgspec

from tidings.prices import amounts, currencies
from tidings.prices.reader.address import Address

_SOLD_OUT = re.compile(
    r"outofstock|soldout|discontinued|unavailable|notavailable|reserved|^(?:oos|false|no)$"
)
_ON_SALE = re.compile(r"instock|available|availability|only|order|presale|^(?:true|yes)$")
_NOT_LETTER = re.compile(r"[^a-z]")


class Offer(msgspec.Struct):
    amount: Decimal | None
    currency: str | None = None
    available: bool | None = None
    # `1.299` in a machine field may have been copied from the display, where it means 1299.
    or_amount: Decimal | None = None
    # The top of a range that starts at `amount`.
    highest: Decimal | None = None
    used: bool = False
    url: str = ""
    # SKUs, barcodes and ids.
    identifiers: tuple[str, ...] = ()
    # Sizes, colours and the like, in lower case.
    traits: tuple[str, ...] = ()


class Claim(msgspec.Struct):
    """One source's word on the product. With several `offers`, the source does not tell which is meant."""

    source: str
    offers: list[Offer]
    name: str | None = None
    # The URL names this very offer.
    named: bool = False
    # The prices of the variants and used copies that were passed over.
    others: frozenset[Decimal] = frozenset()
    # Nothing ties it to this page, so it may be of another product or variant.
    doubtful: bool = False


def priced(value: object, currency: object = None) -> Offer:
    """An offer from the values of machine fields. Zero stands for "no price"."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return Offer(None)
    text = str(value).strip()
    amount, signed = amounts.parse(text, machine=True)
    meant = currencies.meanings(currency) if isinstance(currency, str) else ()
    offer = Offer(amount or None, currencies.likeliest(meant) or signed)
    if amount and "." in text[:-3] and offer.currency not in currencies.THREE_DECIMALS:
        if (as_displayed := amounts.parse(text)[0]) != amount:
            offer.or_amount = as_displayed
        elif amount >= 1 and len(str(amount).partition(".")[2]) > 2:
            offer.amount = round(amount, 2)
    return offer


def availability(value: object) -> bool | None:
    if not isinstance(value, str | bool):
        return None
    word = _NOT_LETTER.sub("", str(value)[-60:].rpartition("/")[2].lower())
    return False if _SOLD_OUT.search(word) else True if _ON_SALE.search(word) else None


def choose(source: str, offers: list[Offer], address: Address, name: str | None = None) -> Claim:
    """Keeps the variant that the URL names, then new over used. Cheapest first, sold-out ones last."""
    if len(offers) == 1 and not address.parameters:
        return Claim(source, offers, name)
    fits = [_fit(offer, address) for offer in offers]
    best = max(fits)
    kept = [offer for offer, fit in zip(offers, fits, strict=True) if fit == best]
    named = best > 0 and (len(kept) < len(offers) or best > 2)
    kept = [offer for offer in kept if not offer.used] or kept
    kept = [offer for offer in kept if offer.amount] or kept[:1]
    kept.sort(key=lambda offer: (offer.available is False, offer.amount or 0))
    distinct: dict[Decimal | None, Offer] = {}
    for offer in kept:
        distinct.setdefault(offer.amount, offer)
    others = frozenset(offer.amount for offer in offers if offer.amount and offer.amount not in distinct)
    return Claim(source, list(distinct.values()), name, named, others, doubtful=best < 0)


def _fit(offer: Offer, address: Address) -> int:
    """Above 2 if the URL's parameters name the offer, and negative if they name another."""
    wanted = address.parameters
    fit = 0
    if offer.url:
        own = Address(offer.url)
        if any(wanted.get(key, value) != value for key, value in own.variant.items()):
            return -1
        fit = 3 * sum(wanted.get(key) == value for key, value in own.parameters.items())
        fit += own.path == address.path and not own.parameters.keys() - wanted.keys() and not wanted
    for identifier in offer.identifiers:
        if address.mentions(identifier):
            fit += 3 if identifier.lower() in wanted.values() else 2
            break
    return fit + 3 * sum(value in offer.traits for value in address.variant.values())
