"""Price-drop alerts."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tidings.prices.reader import read_page

__all__ = ["read_page"]


def __getattr__(name: str) -> Any:
    # A server that crawls nothing never loads the HTML parser.
    if name != "read_page":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tidings.prices.reader import read_page

    return read_page
