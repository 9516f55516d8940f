"""What a caller writes. The server checks the values; `sender` stands for its `from`."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, Required, TypedDict

Id = str | int


class Profile(TypedDict, total=False):
    """An absent field stays as it is, and None clears it."""

    name: str | None
    email: str | None
    phone: str | None
    locale: str | None
    timezone: str | None
    quiet_hours: Mapping[str, str] | None
    data: Mapping[str, Any] | None


class NewDevice(TypedDict, total=False):
    platform: Required[str]
    token: str | None
    url: str | None
    service: str | None
    provider: str | None
    # A browser's push subscription, as it comes.
    endpoint: str | None
    keys: Mapping[str, str] | None
    expirationTime: float | None


class EdgeOptions(TypedDict, total=False):
    """`notify=False` is inbox only, and `muted` is nothing."""

    notify: bool | None
    muted: bool | None


class Edge(EdgeOptions):
    topic: Id


class UserRecord(Profile, total=False):
    id: Required[Id]
    topics: Sequence[Id | Edge]
    devices: Sequence[NewDevice]
    blocks: Sequence[Id]


class TopicFields(TypedDict, total=False):
    """An absent field stays as it is, and None clears it."""

    name: str | None
    public: bool
    channels: Sequence[str] | None
    via: Mapping[str, str] | None
    sender: str | None
    reply_to: str | None


class Address(TypedDict, total=False):
    email: str
    phone: str


class Audience(TypedDict, total=False):
    users: Sequence[Id | UserRecord]
    topics: Sequence[Id]
    addresses: Sequence[Address]


class Content(TypedDict, total=False):
    title: str | None
    body: str | None
    html: str | None
    url: str | None
    data: Mapping[str, Any] | None
    channels: Sequence[str] | None
    priority: Literal["high", "normal", "low"]
    task: str | None
    weight: float | None
    via: Mapping[str, str] | None
    sender: str | None
    reply_to: str | None
    category: str | None
    send_at: datetime | str | None
    ttl: float | None


class Send(Content, total=False):
    to: Required[Audience]
    actor: Id | None
    idempotency_key: str | None


class Post(Content):
    id: Id
    author: Id
