"""Tidings, a self-hosted notification server. The names here are its SDK."""

from typing import TYPE_CHECKING

__all__ = ["AsyncTidings", "Outbox", "Tidings", "TidingsError"]

if TYPE_CHECKING:
    from tidings.client import AsyncTidings, Outbox, Tidings, TidingsError
else:

    def __getattr__(name: str) -> object:
        # On first use, so that neither the server nor `tidings --help` pays for httpx.
        if name not in __all__:
            raise AttributeError(f"module 'tidings' has no attribute {name!r}")
        from tidings import client

        return getattr(client, name)
