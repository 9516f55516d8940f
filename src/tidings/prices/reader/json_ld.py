"""Products in JSON-LD scripts."""

import html
import json
import re
from typing import Any

from tidings.prices.reader import schema
from tidings.prices.reader.claims import Claim
from tidings.prices.reader.page import Page
from tidings.prices.reader.schema import Thing

_MAX_BYTES = 2_000_000
_MAX_THINGS = 5_000
_OTHER_PRODUCTS = frozenset(
    {
        "isrelatedto",
        "issimilarto",
        "isaccessoryorsparepartfor",
        "isconsumablefor",
        "itemlistelement",
        "review",
    }
)
_OPENING = re.compile(r"[{\[]")
# Strings are matched so that what looks like a comment or a stray comma inside one is kept.
_BLEMISH = re.compile(
    r'("(?:[^"\\]++|\\.)*+"?)|,(?=\s*+[}\]])|//[^\n]*+|/\*(?:[^*]++|\*(?!/))*+(?:\*/)?', re.S
)
_BAD_ESCAPE = re.compile(r'(\\["\\/bfnrtu])|\\')
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def _lower_keys(pairs: list[tuple[str, Any]]) -> Thing:
    return {key.lower().removeprefix("schema:"): value for key, value in pairs}


# Numbers stay text, so that no price passes through a float.
_decode = json.JSONDecoder(
    object_pairs_hook=_lower_keys, parse_float=str, parse_int=str, strict=False
).raw_decode


def claim(page: Page) -> Claim | None:
    documents = []
    room = _MAX_BYTES
    for attributes, text in page.scripts:
        if len(text) <= room and b"json" in (kind := attributes.lower()) and b"ld" in kind:
            room -= len(text) + 1000
            documents.append(_document(text.decode(errors="replace")))
    found = schema.claim("JSON-LD", _products(documents), page) if documents else None
    if found and found.name:
        found.name = _UNSTORABLE.sub("\ufffd", found.name)
    return found


def _document(text: str) -> object:
    opening = _OPENING.search(text.replace("<![CDATA[", " " * 9, 1))
    text = text[opening.start() :] if opening else ""
    for repair in (str, _repaired, html.unescape):
        try:
            return _decode(repair(text))[0]
        except RecursionError:
            break
        except ValueError:
            continue
    return None


def _repaired(text: str) -> str:
    return _BLEMISH.sub(r"\1", _BAD_ESCAPE.sub(r"\1", text))


def _products(documents: list[object]) -> list[Thing]:
    """Anything with offers: a book, a course and a ticket are sold like a product."""
    products, loose_offers = [], []
    by_id: dict[str, Thing] = {}
    queue = schema.things(documents)
    for thing in queue:
        if len(thing) > 1 and isinstance(identifier := thing.get("@id"), str):
            by_id[identifier] = thing
        if "offers" in thing or "hasvariant" in thing:
            products.append(thing)
        elif "price" in thing or "lowprice" in thing or "pricespecification" in thing:
            loose_offers.append(thing)
        elif len(queue) < _MAX_THINGS:
            for key, value in thing.items():
                if not isinstance(value, str) and key not in _OTHER_PRODUCTS and len(queue) < _MAX_THINGS:
                    queue += schema.things(value)
    if by_id:
        for product in products[:100]:
            for key in product.keys() & {"offers", "hasvariant"}:
                parts = schema.things(product[key])
                product[key] = [
                    by_id.get(schema.word(part), part) if len(part) == 1 else part for part in parts
                ]
    return products or [
        next(iter(schema.things(offer.get("itemoffered"))), offer) | {"offers": offer}
        for offer in loose_offers[:100]
    ]
