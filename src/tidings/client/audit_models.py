"""The server's replies about who did what."""

from datetime import datetime
from typing import Any

from msgspec import Struct


class AuditKey(Struct):
    id: str
    name: str | None
    hint: str | None


class AuditEntry(Struct):
    """`action` is a route's `operationId`, or `sign_in`, and `via` is `api` or `console`.

    `key` is None for the operator key of the settings, and `user` once they are erased.
    """

    id: str
    at: datetime
    key: AuditKey | None
    via: str
    action: str
    user: str | None
    details: dict[str, Any]
