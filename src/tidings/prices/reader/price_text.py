"""A price whose whole, cents and sign are in separate elements, as one text."""

# ruff: noqa: RUF001

import re
from itertools import islice

from selectolax.lexbor import LexborNode

from tidings.prices import amounts
from tidings.prices.reader import marks

DIGIT = re.compile(r"\d")
_CENTS = re.compile(r"[.,]? ?\d\d(?: ?[^\d\s%]{1,4})?|[.,]? ?[-–—]{1,2}")
_EURO_CENTS = re.compile(r"€ ?\d\d")
_THOUSANDS = re.compile(r"\d{3}")
_WHOLE = re.compile(r"(?<![\d.,])\d+(?:[., ]\d{3})*[.,]?$")


def of(node: LexborNode) -> str:
    """An element's text, without a struck-through price inside it."""
    texts = [
        text
        for part in islice(node.traverse(include_text=True), 100)
        if (text := amounts.tidy((part.text_content or "")[:2000])) and not is_struck(part, within=node)
    ]
    first = next((index for index, text in enumerate(texts) if DIGIT.search(text)), 0)
    joined, taken = with_cents(texts[first], texts[first + 1 : first + 7]) if texts else ("", 0)
    return " ".join([*texts[:first], joined, *texts[first + 1 + taken :]])[:400]


def is_struck(node: LexborNode | None, within: LexborNode | None = None) -> bool:
    for _ in range(4):
        if node is None or (within is not None and node.mem_id == within.mem_id):
            break
        if node.is_element_node and marks.of_element(node) & marks.STRUCK:
            return True
        node = node.parent
    return False


def with_cents(text: str, following: list[str]) -> tuple[str, int]:
    """Joins `68` to a raised `50` or `€50`, or to `,` and `50`, and `1` to `.` and `299`.

    Also gives how many texts it took.
    """
    if not (following and len(following[0]) < 10 and _WHOLE.search(text[-20:])):
        return text, 0
    if following[0] in (".", ",") and len(following) > 1 and _THOUSANDS.fullmatch(following[1]):
        text, taken = with_cents(text + following[0] + following[1], following[2:])
        return text, taken + 2
    if len(text) < 4 and following[1:2] == [","] and _THOUSANDS.fullmatch(following[0]):
        text, taken = with_cents(f"{text} {following[0]}", following[1:])
        return text, taken + 1
    taken = 2 if following[0] in (".", ",", "€") and len(following) > 1 else 1
    cents = "".join(following[:taken])
    if text[0].isdecimal() and _EURO_CENTS.fullmatch(cents):
        return text + cents, taken
    if _CENTS.fullmatch(cents):
        mark = "," if "." in text.rstrip(".")[-5:] else "."
        return text.rstrip(".,") + mark + cents.lstrip("., "), taken
    return text, 0
