"""Cookies that no script can read, and the check that a request with one came from this site's own page."""

from typing import Literal
from urllib.parse import urlsplit

from tidings.api.call import Call
from tidings.errors import Forbidden

Header = tuple[bytes, bytes]


def read(call: Call, name: str) -> str:
    pairs = (
        pair.strip().partition("=") for pair in call.headers.get(b"cookie", b"").decode("latin-1").split(";")
    )
    return next((value for key, _, value in pairs if key == name), "")


def header(
    call: Call, name: str, value: str, seconds: int, *, path: str, same_site: Literal["Lax", "Strict"]
) -> Header:
    secure = "; Secure" if is_https(call) else ""
    text = f"{name}={value}; Max-Age={seconds}; Path={path}; HttpOnly; SameSite={same_site}{secure}"
    return b"set-cookie", text.encode()


def check_origin(call: Call) -> None:
    """Browsers send `Sec-Fetch-Site` only over HTTPS and to loopback, and `Origin` with every POST."""
    site, origin = call.header(b"sec-fetch-site"), call.header(b"origin")
    hosts = call.header(b"host"), urlsplit(call.core.settings.public_url or "").netloc or None
    if not (site == "same-origin" if site else origin is None or origin.partition("://")[2] in hosts):
        raise Forbidden("This form came from another site, so nothing was done.")


def is_https(call: Call) -> bool:
    return (
        call.headers.get(b"origin", b"").startswith(b"https:")
        or call.headers.get(b"x-forwarded-proto", b"").startswith(b"https")
        or urlsplit(call.core.settings.public_url or "")[:2] == ("https", call.header(b"host"))
    )
