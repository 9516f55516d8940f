"""Decides which addresses a URL from a user or a caller may reach: public ones, and those allowed."""

from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from urllib.parse import urlsplit

from tidings.errors import Invalid

# Spelled out, since what `is_global` answers changes between patch releases of Python.
_NON_PUBLIC_V4 = [
    IPv4Network(network)
    for network in (
        "0.0.0.0/8",  # unspecified
        "10.0.0.0/8",  # private
        "100.64.0.0/10",  # carrier-grade NAT
        "127.0.0.0/8",  # loopback
        "169.254.0.0/16",  # link-local
        "172.16.0.0/12",  # private
        "192.0.0.0/24",  # protocol assignments
        "192.0.2.0/24",  # documentation
        "192.88.99.0/24",  # 6to4 relays
        "192.168.0.0/16",  # private
        "198.18.0.0/15",  # benchmarking
        "198.51.100.0/24",  # documentation
        "203.0.113.0/24",  # documentation
        "224.0.0.0/4",  # multicast
        "240.0.0.0/4",  # reserved, and broadcast
    )
]
_GLOBAL_UNICAST_V6 = IPv6Network("2000::/3")
# Protocol assignments, and two ranges for documentation.
_NON_PUBLIC_V6 = [IPv6Network(network) for network in ("2001::/23", "2001:db8::/32", "3fff::/20")]
_NAT64 = IPv6Network("64:ff9b::/96")


class Guard:
    def __init__(self, allow: list[str], *, public: bool = True) -> None:
        self._public = public
        self._allowed = [ip_network(network) for network in allow]

    def permits(self, ip: str) -> bool:
        address = _parse(ip)
        if address is None:
            return False
        return any(address in network for network in self._allowed) or (self._public and _is_public(address))

    def check_url(self, field: str, url: str) -> None:
        """Refuses early what needs no DNS. A name is judged later, by each address as its socket opens.

        `url` comes from `inputs.web_url`, which has rewritten spellings such as `0x7f.1`.
        """
        try:
            host = urlsplit(url).hostname or ""
        except ValueError:
            raise Invalid(f"`{field}` must be a whole http or https URL.") from None
        self.check_host(field, host)

    def check_host(self, field: str, host: str) -> None:
        host = host.lower().rstrip(".")
        if host == "localhost" or host.endswith(".localhost"):
            permitted = self.permits("127.0.0.1") or self.permits("::1")
        else:
            permitted = _parse(host) is None or self.permits(host)
        if not permitted:
            raise Invalid(
                f"`{field}` points to an address that is not public. "
                "To reach it, add its network to `[network] allow` in the settings."
            )


def _parse(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text)
    except ValueError:
        return None
    if isinstance(address, IPv6Address) and address.ipv4_mapped is not None:
        return address.ipv4_mapped
    return address


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv4Address):
        return not any(address in network for network in _NON_PUBLIC_V4)
    if address in _NAT64:
        return _is_public(IPv4Address(address.packed[-4:]))
    if address.sixtofour is not None:
        return _is_public(address.sixtofour)
    if address.teredo is not None:
        return all(_is_public(end) for end in address.teredo)
    return address in _GLOBAL_UNICAST_V6 and not any(address in network for network in _NON_PUBLIC_V6)
