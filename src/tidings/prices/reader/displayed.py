"""The prices and the stock that a visitor sees around the product's name.

The search widens from the name, one enclosing element at a time, and stops soon after the first price. It
goes by text, since class names may mean nothing; they only tell what kind of price a text is.
"""

import enum
import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache

import msgspec
from selectolax.lexbor import LexborNode

from tidings.prices import amounts, currencies
from tidings.prices.reader import wording
from tidings.prices.reader.address import Address
from tidings.prices.reader.page import Page, select

_MAX_NODES = 12_000
_MAX_NUMBERS = 400
_MAX_PRICES = 25
_MAX_CLIMB = 40
_MAX_TEXT = 200
# How many texts to read past the first price, for its sale price, the stock and the buy button.
_TEXTS_AFTER_PRICE = 120

_DIGIT = re.compile(r"\d")
_CENTS = re.compile(r"[.,]? ?\d\d(?: ?[^\d\s%]{1,4})?|[.,]? ?[-–—]{1,2}")
_WHOLE = re.compile(r"(?<![\d.,])\d+(?:[., ]\d{3})*[.,]?$")
_BARE = re.compile(r"[^\d]{0,12}\d[\d., '’]*[-–*]?")
_CLASS_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[-_\s]+")
_NOT_SHOWN = re.compile(r"display: ?none|visibility: ?hidden")
_GENERATED = re.compile(r"\S*\d\S*")
_RANGE = ("-", "–", "—", "~", "～", "to", "bis", "à", "a")

# What an element makes of the text inside it.
PRICED, STRUCK, FORMER, REDUCED, ASIDE, NET, FOREIGN, HIDDEN, CHOICE, DISABLED = (1 << n for n in range(10))
_TAGS = {
    **dict.fromkeys(("del", "s", "strike"), STRUCK),
    **dict.fromkeys(("nav", "footer"), FOREIGN),
    **dict.fromkeys(("noscript", "textarea", "dialog", "title", "svg", "iframe"), HIDDEN),
    **dict.fromkeys(("option", "select", "label"), CHOICE),
    "ins": REDUCED,
}
_CLASSES = (
    (wording.PRICE_CLASS, PRICED),
    (wording.FORMER_CLASS, FORMER),
    (wording.REDUCED_CLASS, REDUCED),
    (wording.NOT_THE_PRICE_CLASS, ASIDE),
    (wording.NET_CLASS, NET),
    (wording.OTHER_PRODUCTS_CLASS, FOREIGN),
    (re.compile(r"line through|strikethrough"), STRUCK),
    (re.compile(r"swatch|\bsizes?\b"), CHOICE),
)
# These describe a price only from close by: further out, `sale` or `shipping` may name a whole column.
_NEAR = PRICED | FORMER | REDUCED | ASIDE | NET | CHOICE


class Kind(enum.Enum):
    CURRENT = enum.auto()
    FORMER = enum.auto()
    NET = enum.auto()
    # Shipping, a saving, an instalment, a warranty, a used copy.
    ASIDE = enum.auto()
    HIDDEN = enum.auto()


class Shown(msgspec.Struct):
    amount: Decimal
    currencies: tuple[str, ...]
    kind: Kind
    marks: int
    node: LexborNode
    # Its text's number, in the order of the search.
    position: int
    # It stands alone or is marked as a price, rather than being part of a sentence.
    prominent: bool
    # The low end of a range.
    starting: bool

    def place(self) -> str:
        """The element and its parents, without the parts of class names that change."""
        steps = []
        node = self.node.parent
        while node is not None and node.is_element_node and len(steps) < 3:
            classes = _GENERATED.sub("", (node.attrs.get("class") or "")[:200]).split()
            steps.append(".".join([node.tag or "", *classes[:2]]))
            node = node.parent
        return ">".join(reversed(steps))[:200]


def price_text(node: LexborNode) -> str:
    """An element's text, with raised cents joined to their whole, and without a struck-through price."""
    texts: list[str] = []
    for count, part in enumerate(node.traverse(include_text=True)):
        if count > 100:
            break
        if (text := amounts.tidy((part.text_content or "")[:2000])) and not is_struck(part, within=node):
            texts.append(text)
    first = next((index for index, text in enumerate(texts) if _DIGIT.search(text)), 0)
    joined, taken = _with_cents(texts[first], texts[first + 1 : first + 3]) if texts else ("", 0)
    return " ".join([*texts[:first], joined, *texts[first + 1 + taken :]])


def is_struck(node: LexborNode | None, within: LexborNode | None = None) -> bool:
    for _ in range(4):
        if node is None or (within is not None and node.mem_id == within.mem_id):
            break
        if node.is_element_node and _own_marks(node) & STRUCK:
            return True
        node = node.parent
    return False


def _with_cents(text: str, following: list[str]) -> tuple[str, int]:
    """Joins `68` to a raised `50`, or to `,` and `50`. Also gives how many texts it took."""
    if following and _WHOLE.search(text[-20:]):
        taken = 2 if following[0] in ".," and len(following) > 1 else 1
        if _CENTS.fullmatch(cents := following[taken - 1]):
            mark = "," if "." in text.rstrip(".")[-5:] else "."
            return text.rstrip(".,") + mark + cents.lstrip("., "), taken
    return text, 0


@lru_cache(maxsize=4096)
def _class_marks(names: str) -> int:
    words = _CLASS_BREAK.sub(" ", names).lower().strip()
    marks = sum(mark for pattern, mark in _CLASSES if pattern.search(words))
    # `hidden md:block` is shown on all but phones.
    if not wording.HIDDEN_CLASSES.isdisjoint(names.split()) and not re.search(r"(?:sm|md|lg|xl)[:-]", names):
        marks |= HIDDEN
    return marks


def _own_marks(node: LexborNode) -> int:
    marks = _TAGS.get(node.tag or "", 0)
    for key, value in node.attributes.items():
        if key in ("class", "id", "itemprop", "data-price-type", "data-hook") or key.startswith("data-test"):
            marks |= _class_marks(value[:300]) if value else 0
        elif key == "style" and value:
            marks |= HIDDEN * bool(_NOT_SHOWN.search(value)) | STRUCK * ("line-through" in value)
        elif key in ("hidden", "disabled"):
            marks |= HIDDEN if key == "hidden" else DISABLED
    return marks


class Display:
    """`prices` leaves out other products' prices. `lead` is the one that a visitor would take as the price."""

    def __init__(self, page: Page, heading: LexborNode | None) -> None:
        self._address = page.address
        self._nodes: list[LexborNode] = []
        self._texts: list[str] = []
        # Elements that hold the product's name say nothing of one price or another.
        self._marks: dict[int, tuple[int, int, int]] = {}
        self._holders: set[int] = set()
        self._node_budget, self._number_budget = _MAX_NODES, _MAX_NUMBERS
        self._last_text = _MAX_NODES
        self.prices: list[Shown] = []
        for part in self._parts(page, heading):
            self._read(part)
            if self._is_done():
                break
        self.lead = self._lead()

    def availability(self) -> bool | None:
        """A live buy button outweighs "sold out", which is often of one size, or hidden by a style sheet."""
        sold_out = in_stock = False
        for node, text in zip(self._nodes[:500], self._texts, strict=False):
            if len(text) > 70 or not (says := _stock_words(text)):
                continue
            marks = self._marks_at(node)
            if marks & (FOREIGN | HIDDEN | CHOICE | DISABLED * (says == "buy")):
                continue
            if says == "buy" and not marks & ASIDE and not (sold_out and self._has_extras()):
                return True
            sold_out |= says == "sold out" and not in_stock
            in_stock |= says == "in stock"
        return False if sold_out else in_stock or None

    def _has_extras(self) -> bool:
        """Then a buy button after "sold out" may be a warranty's or a used copy's."""
        return any(shown.kind is Kind.ASIDE for shown in self.prices)

    def _is_done(self) -> bool:
        spent = min(self._node_budget, self._number_budget) <= 0
        return spent or len(self._texts) >= self._last_text or len(self.prices) >= _MAX_PRICES

    def _parts(self, page: Page, heading: LexborNode | None) -> Iterator[list[LexborNode]]:
        """At each level what follows the name, then what precedes it."""
        if heading is None:
            body = page.tree.body or page.root
            self._holders = {body.mem_id, page.root.mem_id}
            yield [body]
            return
        holders = [heading]
        while (parent := holders[-1].parent) is not None and parent.tag != "html":
            holders.append(parent)
        self._holders = {holder.mem_id for holder in holders}
        yield [node for node in heading.iter() if _own_marks(node) & PRICED]
        for holder in holders[:-1]:
            after, sibling = [], holder.next
            while sibling is not None and len(after) < 1000:
                after.append(sibling)
                sibling = sibling.next
            yield after
            before, sibling = [], holder.prev
            while sibling is not None and len(before) < 20:
                # Outside the product's own block, what precedes it is the site's header.
                if sibling.tag != "header" and (holder.tag not in ("main", "article")):
                    before.append(sibling)
                sibling = sibling.prev
            yield before[::-1]

    def _read(self, part: list[LexborNode]) -> None:
        nodes, texts = self._nodes, self._texts
        first = done = len(texts)
        for top in part:
            for node in (top,) if top.is_text_node else top.traverse(include_text=True):
                self._node_budget -= 1
                if (text := node.text_content) and (text := text.strip()):
                    nodes.append(node)
                    texts.append(amounts.tidy(text[: 2 * _MAX_TEXT]))
                    if len(texts) - done > 24:
                        done = self._find_prices(first, done, len(texts) - 4)
                        if self._is_done():
                            return
                elif self._node_budget <= 0:
                    return
        self._find_prices(first, done, len(texts))

    def _find_prices(self, first: int, index: int, end: int) -> int:
        texts = self._texts
        while index < end:
            text = texts[index]
            if len(text) <= _MAX_TEXT and _DIGIT.search(text):
                self._number_budget -= 1
                index += self._read_number(first, index)
            elif len(text) < 50 and self._opens_other_products(index):
                pass
            index += 1
        return index

    def _opens_other_products(self, index: int) -> bool:
        """A heading such as "You may also like" marks all that it heads."""
        heading = self._nodes[index].parent
        if heading is None or heading.tag not in ("h2", "h3", "h4"):
            return False
        if not wording.OTHER_PRODUCTS.search(self._texts[index].lower()):
            return False
        if heading.next is None and heading.parent is not None and heading.parent.mem_id not in self._holders:
            heading = heading.parent
        sibling = heading.next
        for _ in range(60):
            if sibling is None or sibling.mem_id in self._holders or sibling.tag == "h2":
                break
            self._marks[sibling.mem_id] = (FOREIGN, FOREIGN, FOREIGN)
            sibling = sibling.next
        return True

    def _read_number(self, first: int, index: int) -> int:
        """Notes the prices in a text, and gives how many following texts were part of it."""
        texts, node = self._texts, self._nodes[index]
        text, taken = _with_cents(texts[index], texts[index + 1 : index + 3])
        if taken and not self._are_close(index, index + taken, 2):
            text, taken = texts[index], 0
        start, end = index, index + taken + 1
        if text[0].isdecimal() and start > first and self._is_sign(start - 1, index):
            start -= 1
            text = f"{texts[start]}{text}"
        elif not text[-1].isalpha() and end < len(texts) and self._is_sign(end, index):
            text = f"{text} {texts[end]}"
            end += 1
            if end < len(texts) and len(texts[end]) == 2 and self._are_close(index, end, 2):
                text, end = text + texts[end] * texts[end].isdecimal(), end + texts[end].isdecimal()
        found = list(amounts.scan(text))
        signed = [written for written in found if written.currencies]
        if not signed and not (len(found) == 1 and _BARE.fullmatch(text)):
            return 0
        marks = self._marks_at(node)
        if marks & FOREIGN or not (signed or (marks & PRICED and self._is_bare_price(text, node))):
            return 0 if not signed else end - index - 1
        found = signed or found
        label = texts[start - 1] if start > first and self._is_label(start - 1, index) else ""
        note = texts[end] if end < len(texts) and self._is_label(end, index) else ""
        for number, written in enumerate(found):
            before = text[found[number - 1].end if number else 0 : written.start].strip()
            last = number + 1 == len(found)
            after = text[written.end : None if last else found[number + 1].start].strip()
            # A word between two prices labels the second.
            if (
                last
                and not after
                and not (note.endswith(":") or _DIGIT.search("".join(texts[end + 1 : end + 2])))
            ) or (last and not after and note[:1] in "/(-–~"):
                after = note
            words = len(text) - sum(each.end - each.start for each in found)
            self._note(written, before or ("" if number else label), after, marks, index, words)
        return end - index - 1

    def _note(
        self, written: amounts.Written, before: str, after: str, marks: int, index: int, words: int
    ) -> None:
        if not written.amount:
            return
        marks |= _label_marks(before[-60:].lower(), after[:40].lower()) if before or after else 0
        if written.negative or before.endswith("+") or marks & ASIDE:
            kind = Kind.ASIDE
        elif marks & (HIDDEN | CHOICE):
            kind = Kind.HIDDEN
        else:
            kind = Kind.FORMER if marks & STRUCK else Kind.NET if marks & NET else Kind.CURRENT
        prominent = bool(marks & PRICED and words <= 45) or words <= 14
        starting = after in _RANGE or bool(before and wording.STARTING.search(before.lower()))
        node = self._nodes[index]
        self.prices.append(
            Shown(written.amount, written.currencies, kind, marks, node, index, prominent, starting)
        )
        if kind is Kind.CURRENT and prominent:
            self._last_text = min(self._last_text, index + _TEXTS_AFTER_PRICE)

    def _is_bare_price(self, text: str, node: LexborNode) -> bool:
        """A number with no sign, in a price's box, may still be a quantity or a rating."""
        own = node.parent is not None and _own_marks(node.parent) & PRICED
        return bool(re.search(r"[.,](?:\d\d+|-)", text) or (own and text[0].isdecimal() and len(text) > 1))

    def _is_sign(self, index: int, number: int) -> bool:
        text = self._texts[index]
        sign = text.rstrip("*~ ").partition("/")[0] if len(text) < 14 else ""
        return bool(currencies.meanings(sign)) and self._are_close(index, number, 3)

    def _is_label(self, index: int, number: int) -> bool:
        text = self._texts[index]
        if len(text) > 60 or (_DIGIT.search(text) and any(each.currencies for each in amounts.scan(text))):
            return False
        first, second = sorted((index, number))
        if text.endswith(":") and index < number:
            return self._are_close(first, second, 4)
        return self._on_one_line(first, second)

    def _on_one_line(self, one: int, other: int) -> bool:
        """In the same block, or alone together in two, as a table row's cells are."""
        blocks = [_block(self._nodes[one]), _block(self._nodes[other])]
        if blocks[0].mem_id == blocks[1].mem_id:
            return blocks[0].mem_id not in self._holders or self._are_close(one, other, 2)
        shared = blocks[0].parent
        if shared is None or shared.mem_id in self._holders or not self._are_close(one, other, 3):
            return False
        return sum(1 for _ in zip(shared.iter(), range(3), strict=False)) <= 2

    def _are_close(self, one: int, other: int, steps: int) -> bool:
        ours: LexborNode | None = self._nodes[one]
        theirs: LexborNode | None = self._nodes[other]
        seen = set()
        for _ in range(steps):
            if ours is None or theirs is None:
                break
            ours, theirs = ours.parent, theirs.parent
            for node in (ours, theirs):
                if node is not None:
                    if node.mem_id in seen:
                        return True
                    seen.add(node.mem_id)
        return False

    def _marks_at(self, text: LexborNode) -> int:
        return self._element_marks(text.parent, _MAX_CLIMB)[0]

    def _element_marks(self, node: LexborNode | None, climb: int) -> tuple[int, int, int]:
        """The marks on text in this element, on text in its children, and on text further down."""
        if node is None or not climb or node.mem_id in self._holders or not node.is_element_node:
            return 0, 0, 0
        if (known := self._marks.get(node.mem_id)) is None:
            own = _own_marks(node) | FOREIGN * self._is_card(node)
            _, parent, distant = self._element_marks(node.parent, climb - 1)
            # The nearest word wins, as in `price-on-sale > price-regular`.
            outer = ~(FORMER | REDUCED) if own & (FORMER | REDUCED) else -1
            known = (own | parent & outer, own | (distant | parent & (ASIDE | NET | PRICED)) & outer, 0)
            known = (known[0], known[1], own & ~_NEAR | distant)
            if own & (ASIDE | NET | PRICED) == 0:
                known = (known[0], own | distant | parent & (PRICED | NET | FORMER) & outer, known[2])
            self._marks[node.mem_id] = known
        return known

    def _is_card(self, node: LexborNode) -> bool:
        """A link to another page, or a small box with one on its picture or heading."""
        tag = node.tag
        if tag == "a":
            return self._leads_away(node)
        if tag not in ("li", "div", "article", "td") or self._node_budget < 0:
            return False
        size = sum(1 for _ in zip(node.traverse(), range(60), strict=False))
        if not 2 < size < 60:
            return False
        for picture in select(node, "a img, h2 a, h3 a, h4 a, h5 a, a h2, a h3, a h4"):
            link: LexborNode | None = picture
            while link is not None and link.tag != "a":
                link = link.parent
            # A brand's or a lender's logo is linked too, but a card also links the name, or is one of many.
            if link is not None and self._leads_away(link) and (picture.tag != "img" or _has_twin(node)):
                return True
        return False

    def _leads_away(self, link: LexborNode) -> bool:
        target = link.attrs.get("href") or "#"
        if target.startswith(("#", "javascript", "?")) or re.search(r"cart|basket|checkout|\.jpe?g", target):
            return False
        return not self._address.is_page_of(Address(target))

    def _lead(self) -> Shown | None:
        current = [shown for shown in self.prices if shown.kind is Kind.CURRENT and shown.prominent]
        net = [shown for shown in self.prices if shown.kind is Kind.NET and shown.prominent]
        if not current or (net and net[0].position + 12 < current[0].position):
            return net[0] if net else None
        lead = current[0]
        if not lead.marks & PRICED or not lead.currencies:
            marked = (shown for shown in current if shown.marks & PRICED and shown.currencies)
            lead = next((shown for shown in marked if shown.position < lead.position + 30), lead)
        for shown in current:
            if (
                0 <= shown.position - lead.position <= 6
                and lead.amount / 10 < shown.amount < lead.amount
                and shown.currencies in (lead.currencies, ())
                and (lead.marks & FORMER or (shown.marks & REDUCED and not lead.marks & REDUCED))
                and not (shown.marks & FORMER and not shown.marks & REDUCED)
            ):
                lead = shown
                break
        for shown in current:
            if shown.amount > lead.amount and (shown.marks & FORMER or shown.position < lead.position):
                shown.kind = Kind.FORMER if abs(shown.position - lead.position) <= 6 else shown.kind
        return lead


def _block(text: LexborNode) -> LexborNode:
    node = text
    for _ in range(8):
        if node.parent is None or node.tag in (
            "div",
            "p",
            "li",
            "td",
            "th",
            "dd",
            "dt",
            "button",
            "h2",
            "h3",
        ):
            break
        node = node.parent
    return node


def _has_twin(node: LexborNode) -> bool:
    for step in ("next", "prev"):
        sibling = getattr(node, step)
        if sibling is not None and sibling.is_text_node:
            sibling = getattr(sibling, step)
        if sibling is not None and sibling.tag == node.tag:
            ours, theirs = ((each.attrs.get("class") or "").split()[:2] for each in (node, sibling))
            if ours == theirs and (ours or node.tag != "div"):
                return True
    return False


@lru_cache(maxsize=2048)
def _label_marks(before: str, after: str) -> int:
    marks = PRICED if wording.PRICE_LABEL.search(before) else 0
    reduced, aside = wording.REDUCED.search(before), wording.NOT_THE_PRICE.search(before)
    # "Free shipping! Now" labels a price, and "Sale: save" a saving.
    if (aside and not (reduced and reduced.start() > aside.start())) or wording.RATE.match(after):
        marks |= ASIDE
    if wording.NET.search(before) or wording.NET.match(after.lstrip("(* ")):
        marks |= NET
    return marks | (FORMER if wording.FORMER.search(before) else REDUCED if reduced else 0)


@lru_cache(maxsize=4096)
def _stock_words(text: str) -> str:
    text = text.lower()
    if wording.SOLD_OUT.search(text):
        return "sold out"
    return "buy" if wording.BUY.match(text) else "in stock" if wording.IN_STOCK.match(text) else ""
