"""What a caller writes. The server checks the values; `sender` stands for its `from`."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, NotRequired, Required, TypedDict

Id = str | int
# By channel. None takes a choice back.
Choices = Mapping[str, bool | None]


class QuietHours(TypedDict):
    """Times like "22:00", in the user's zone."""

    start: str
    end: str


class Profile(TypedDict, total=False):
    """An absent field stays as it is, and None clears it."""

    name: str | None
    email: str | None
    phone: str | None
    locale: str | None
    timezone: str | None
    quiet_hours: QuietHours | None
    data: Mapping[str, Any] | None


class WebPushKeys(TypedDict):
    p256dh: str
    auth: str


class NewDevice(TypedDict, total=False):
    platform: Required[str]
    token: str | None
    url: str | None
    service: str | None
    provider: str | None
    # A browser's push subscription, as it comes.
    endpoint: str | None
    keys: WebPushKeys | None
    expirationTime: float | None


class EdgeOptions(TypedDict, total=False):
    """`notify=False` is inbox only, and `muted` is nothing."""

    notify: bool | None
    muted: bool | None


class Edge(EdgeOptions):
    topic: Id


class PreferenceChanges(TypedDict, total=False):
    """What is absent stays as it is. None takes a choice back, or all of a kind."""

    channels: Choices | None
    categories: Mapping[str, Choices | None]


class CategoryFields(TypedDict, total=False):
    """`defaults` merges. A `required` category skips preferences and unsubscribes."""

    label: str | None
    defaults: Choices | None
    required: bool


class UserRecord(Profile, total=False):
    id: Required[Id]
    topics: Sequence[Id | Edge]
    devices: Sequence[NewDevice]
    blocks: Sequence[Id]
    preferences: PreferenceChanges | None


class TopicFields(TypedDict, total=False):
    """An absent field stays as it is, and None clears it."""

    name: str | None
    public: bool
    channels: Sequence[str] | None
    template: str | None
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


class Attachment(TypedDict, total=False):
    """`content` is the bytes themselves, or a path, whose name is then the default `filename`."""

    content: Required[bytes | os.PathLike[str]]
    filename: str
    content_type: str | None


class Escalation(TypedDict):
    """These channels are used `after` so many seconds, for those who have not read or opened it by then."""

    channels: Sequence[str]
    after: float


class Digest(TypedDict, total=False):
    """It ends `window` seconds after its first, or `at` a time in the user's zone, such as "mon 09:00"."""

    key: Required[str]
    window: float | None
    at: str | None
    channels: Sequence[str] | None
    template: str | None


class Content(TypedDict, total=False):
    title: str | None
    body: str | None
    html: str | None
    url: str | None
    data: Mapping[str, Any] | None
    template: str | None
    channels: Sequence[str] | None
    priority: Literal["high", "normal", "low"] | None
    critical: bool
    task: str | None
    weight: float | None
    via: Mapping[str, str] | None
    sender: str | None
    reply_to: str | None
    category: str | None
    send_at: datetime | str | None
    ttl: float | None
    escalate: Escalation | Sequence[Escalation] | None
    attachments: Sequence[Attachment | str | os.PathLike[str]] | None
    collapse_key: str | None
    badge: int | None
    sound: str | None
    image: str | None
    silent: bool
    overrides: Mapping[str, Mapping[str, Any]] | None
    digest: Digest | None
    track_links: bool


class Send(Content, total=False):
    to: Required[Audience]
    actor: Id | None
    idempotency_key: str | None


class Post(Content):
    id: Id
    author: Id
    idempotency_key: NotRequired[str]


class Bounce(TypedDict, total=False):
    """`delivery`, `address` or both say what it concerns."""

    event: Required[Literal["hard_bounce", "soft_bounce", "complaint", "failed", "delivered", "opened"]]
    delivery: str | None
    address: str | None
    reason: str
