"""The marks by which a mail names its delivery, so that a bounce or a complaint can name it too."""

import re

HEADER = "X-Tidings-Delivery"
# Postmark reports no headers, only the metadata that it took from headers of this form.
POSTMARK_KEY = "tidings-delivery"
POSTMARK_HEADER = f"X-PM-Metadata-{POSTMARK_KEY}"

_DELIVERY = "([a-z0-9_]{1,50})"
_BARE = re.compile(_DELIVERY)
_IN_RETURN_PATH = re.compile(rf"\+{_DELIVERY}@")
_IN_MESSAGE_ID = re.compile(rf"<{_DELIVERY}@")


def return_path(address: bytes, delivery: str) -> bytes:
    local, _, domain = address.rpartition(b"@")
    return b"%b+%b@%b" % (local, delivery.encode(), domain)


def from_header(value: str) -> str | None:
    return match[1] if (match := _BARE.fullmatch(value.strip())) else None


def from_return_path(address: str) -> str | None:
    # Some servers change the case of an address.
    return match[1] if (match := _IN_RETURN_PATH.search(address.lower())) else None


def from_message_id(value: str) -> str | None:
    return match[1] if (match := _IN_MESSAGE_ID.search(value)) else None
