"""Where a request comes from, for counting requests by address."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from typing import Any

Networks = Sequence[IPv4Network | IPv6Network]

_MAX_HOPS = 16
_MAX_LENGTH = 64


def of(scope: Mapping[str, Any], proxies: Networks) -> str:
    """An IPv4 address, or an IPv6 /64, since one subscriber has all of that. `proxies` is
    `settings.http.proxies`.

    `X-Forwarded-For` is read from its end, and only while trusted proxies wrote it: the rest is the
    client's own word.
    """
    client = _parse(scope["client"][0]) if scope.get("client") else None
    if client is None:
        return ""
    if proxies:
        forwarded = b",".join(value for name, value in scope["headers"] if name == b"x-forwarded-for")
        for hop in reversed(forwarded.rsplit(b",", _MAX_HOPS)):
            if not any(client[0] in network for network in proxies):
                break
            if (before := _parse(hop.strip()[:_MAX_LENGTH].decode("latin-1"))) is None:
                break
            client = before
    return client[1]


@lru_cache(maxsize=1024)
def _parse(text: str) -> tuple[IPv4Address | IPv6Address, str] | None:
    """The address, and what it counts as. Some proxies add the port."""
    if text.startswith("["):
        text = text[1:].partition("]")[0]
    elif text.count(":") == 1:
        text = text.partition(":")[0]
    try:
        address = ip_address(text)
    except ValueError:
        return None
    if isinstance(address, IPv6Address):
        if address.ipv4_mapped is None:
            return address, str(IPv6Network((int(address), 64), strict=False))
        address = address.ipv4_mapped
    return address, str(address)
