"""Each app has a folder under `/app`, and so a cookie, a service worker and an installed icon of its own."""

import re

from tidings.api.routing import Zone
from tidings.errors import NotFound
from tidings.web.page import strict_headers

ZONE = Zone(
    "/app",
    strict_headers(
        "script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; manifest-src 'self'"
    ),
)

_NAME = re.compile(r"[\w.-]{1,64}", re.ASCII)


def home(app: str) -> str:
    """To a stranger, an app that does not exist is one with no accounts."""
    if not _NAME.fullmatch(app):
        raise NotFound("There is no such app.")
    return f"/app/{app}/"
