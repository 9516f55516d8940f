"""Cuts text to the size that a service allows, however that service counts."""

from collections.abc import Callable

from msgspec.json import encode

# The size of a text: at least 1 for each character, and no less for a longer text. `len` is one too.
Measure = Callable[[str], int]

ELLIPSIS = "…"


def utf8_bytes(text: str) -> int:
    return len(text.encode())


def json_bytes(text: str) -> int:
    """Between the quotes, as msgspec writes it."""
    return len(encode(text)) - len('""')


def utf16_units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def cut(text: str, limit: int, measure: Measure, ellipsis: str = ELLIPSIS) -> str:
    """The longest start of `text` within `limit`, marked if it is not all. Empty if no mark fits."""
    if len(text) <= limit and measure(text) <= limit:
        return text
    if measure(ellipsis) > limit:
        return ""
    fits, too_long = 0, min(len(text), limit + 1)
    while too_long - fits > 1:
        middle = (fits + too_long) // 2
        if measure(text[:middle] + ellipsis) <= limit:
            fits = middle
        else:
            too_long = middle
    return text[:fits] + ellipsis
