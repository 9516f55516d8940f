"""The server's replies about tokens, sessions and accounts."""

from datetime import datetime

from msgspec import Struct


class UserToken(Struct):
    """`id` names it among the user's sessions. One without `expires_at` lasts until it is ended."""

    token: str
    expires_at: datetime | None
    id: str
    user: str


class Invite(Struct):
    """`url` is None on a server with no public URL."""

    code: str
    url: str | None
    expires_at: datetime


class Session(Struct):
    """`kind` is `key`, `password` or `invite`."""

    id: str
    kind: str
    name: str | None
    created_at: datetime
    expires_at: datetime | None
    current: bool


class AccountPolicy(Struct):
    registration: bool
    address_changes: bool
