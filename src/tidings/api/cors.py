"""Lets pages on the origins that the operator lists call the routes that are meant for recipients.

No route takes a cookie, so credentials are never allowed.
"""

Headers = tuple[tuple[bytes, bytes], ...]

_FOR_BROWSERS = (b"/v1/me/", b"/v1/accounts/")
_ALWAYS: Headers = ((b"vary", b"origin"),)
PREFLIGHT: Headers = (
    (b"access-control-allow-methods", b"GET, POST, PUT, PATCH, DELETE"),
    (
        b"access-control-allow-headers",
        b"authorization, cache-control, content-type, last-event-id, tidings-app",
    ),
    (b"access-control-max-age", b"7200"),
)


def covers(path: bytes) -> bool:
    return path.startswith(_FOR_BROWSERS) or path == b"/v1/me"


def allows(origins: list[str], origin: bytes) -> bool:
    return "*" in origins or origin.decode("latin-1") in origins


def headers(origins: list[str], origin: bytes | None) -> Headers:
    """For any reply on a path that is covered, a refusal too, which the page could not read otherwise."""
    if not origins:
        return ()
    if origin is None or not allows(origins, origin):
        return _ALWAYS
    return (
        *_ALWAYS,
        (b"access-control-allow-origin", origin),
        (b"access-control-expose-headers", b"retry-after"),
    )
