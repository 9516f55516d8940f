"""Where a link may lead. A target is parsed as a browser would parse it, and is never fetched."""

import re
from collections.abc import Collection

import ada_url

from tidings import inputs
from tidings.settings import Settings

_THIS_MACHINE = ("localhost", "127.0.0.1", "[::1]", "0.0.0.0", "[::]")
_PORT = re.compile(r"(?::[0-9]+)?\Z")


def base_url(settings: Settings) -> str | None:
    """What short links begin with, if the operator has said."""
    return settings.links.base_url or settings.public_url


def normalise(text: str) -> str:
    """The result is printable ASCII, so it is safe in a header."""
    inputs.within("url", text, inputs.MAX_URL_BYTES)
    try:
        url = ada_url.normalize_url(text)
    except ValueError:
        url = ""
    if not url.startswith(("https://", "http://")):
        raise ValueError("`url` must be a whole http or https URL, such as https://example.com/page")
    if len(url) > inputs.MAX_URL_BYTES:
        raise ValueError("`url` is past its limit of 8 KB once it is percent-encoded")
    if "@" in url.split("/", 3)[2]:
        raise ValueError("`url` cannot hold a user name or a password. Remove the part before the @")
    return url


def site(url: str) -> str:
    """The host of a normalised URL, with its port unless that is the scheme's own."""
    return url.split("/", 3)[2].replace(".:", ":").rstrip(".")


def spellings(url: str) -> list[str]:
    """Its site, which on this machine has several names."""
    own = site(url)
    host = _PORT.sub("", own)
    return [name + own.removeprefix(host) for name in _THIS_MACHINE] if host in _THIS_MACHINE else [own]


def is_blocked(url: str, blocked_hosts: Collection[str]) -> bool:
    if not blocked_hosts:
        return False
    host = site(url)
    if not host.endswith("]"):
        host = host.rsplit(":", 1)[0].rstrip(".")
    # No listed name is longer than DNS allows.
    host = host[-255:]
    while host and host not in blocked_hosts:
        host = host.partition(".")[2]
    return bool(host)
