"""Products in microdata and RDFa attributes."""

import re

from selectolax.lexbor import LexborNode

from tidings.prices import amounts
from tidings.prices.reader import price_text, schema
from tidings.prices.reader.claims import Claim
from tidings.prices.reader.page import Page, select, text_of
from tidings.prices.reader.schema import Thing

_MAX_NODES = 600
_MAX_CLIMB = 40
_PRICES = ("price", "lowprice", "highprice")
_WANTED = frozenset(
    {*_PRICES, "pricecurrency", "pricetype", "availability", "itemcondition", "name", "url", "sku", "gtin13"}
    | {"valueaddedtaxincluded", "size", "color"}
)
_GOOD_RELATIONS = {"hascurrencyvalue": "price", "hascurrency": "pricecurrency"}
_PREFIX = re.compile(r".*[:/#]")
_OFFER = re.compile(r"offer|pricespecification")


def claim(page: Page) -> Claim | None:
    if b"itemprop" in page.markup or b"itemProp" in page.markup:
        found = schema.claim("microdata", _Reader("itemprop", "itemtype").products(page), page)
        if found:
            return found
    if b"typeof=" in page.markup:
        return schema.claim("RDFa", _Reader("property", "typeof").products(page), page)
    return None


class _Reader:
    """Builds what JSON-LD would have held."""

    def __init__(self, property_attribute: str, type_attribute: str) -> None:
        self._property, self._type = property_attribute, type_attribute
        self._unscoped: Thing = {}
        self._things = [self._unscoped]
        self._scopes: dict[int, Thing] = {}

    def products(self, page: Page) -> list[Thing]:
        wanted = [
            (node, key)
            for node in select(page.root, f"[{self._property}]")[: 10 * _MAX_NODES]
            if (key := self._key(node)) in _WANTED
        ]
        if not any(key in _PRICES for _, key in wanted):
            return []
        for node, key in wanted[:_MAX_NODES]:
            thing = self._scope(node.parent, _MAX_CLIMB)
            if key not in thing and (value := self._value(node, key)):
                thing[key] = value
        products = [thing for thing in self._things if thing.keys() & {"offers", "hasvariant", *_PRICES}]
        return [thing for thing in products if thing is not self._unscoped] or products

    def _key(self, node: LexborNode) -> str:
        key = (node.attrs.get(self._property) or "")[:100].lower()
        if not key.isalpha():
            key = "" if key.startswith(("og:", "product:")) else _PREFIX.sub("", key.strip().split(" ")[0])
        return _GOOD_RELATIONS.get(key, key)

    def _scope(self, node: LexborNode | None, climb: int) -> Thing:
        if node is None or not climb or not node.is_element_node:
            return self._unscoped
        if (thing := self._scopes.get(node.mem_id)) is None:
            kind = node.attrs.get(self._type)
            thing = self._open(node, kind, climb) if kind else self._scope(node.parent, climb - 1)
            self._scopes[node.mem_id] = thing
        return thing

    def _open(self, node: LexborNode, kind: str, climb: int) -> Thing:
        thing: Thing = {"@type": kind}
        key = self._key(node)
        if key not in ("hasvariant", "pricespecification", "itemoffered") and _OFFER.search(kind.lower()):
            key = "offers"
        if key in ("offers", "hasvariant", "pricespecification", "itemoffered"):
            self._scope(node.parent, climb - 1).setdefault(key, []).append(thing)
        elif key not in ("isrelatedto", "issimilarto", "itemlistelement", "item", "shippingrate"):
            self._things.append(thing)
        return thing

    def _value(self, node: LexborNode, key: str) -> str:
        tag = node.attributes
        stated = tag.get("content") or tag.get("href") or tag.get("resource") or tag.get("value")
        if key not in _PRICES:
            return stated or text_of(node)
        if price_text.is_struck(node):
            return ""
        if stated:
            return stated
        amount, _ = amounts.parse(price_text.of(node))
        return f"{amount:.4f}".removesuffix("00").removesuffix(".00") if amount else ""
