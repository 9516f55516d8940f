"""Reads a product page's price. Each source of evidence has a module, and `verdict` weighs them."""

from typing import TYPE_CHECKING, Any

from tidings.prices.reader.reading import Reading

if TYPE_CHECKING:
    from tidings.prices.reader.links import product_links
    from tidings.prices.reader.verdict import read_page

__all__ = ["Reading", "product_links", "read_page"]


def __getattr__(name: str) -> Any:
    # `Reading` is used by code that never parses a page, so the parser loads on first use.
    if name == "read_page":
        from tidings.prices.reader.verdict import read_page

        return read_page
    if name == "product_links":
        from tidings.prices.reader.links import product_links

        return product_links
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
