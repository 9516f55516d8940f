"""The server's replies. Unknown fields are ignored, and states are plain text, so a newer server suits."""

from datetime import datetime
from typing import Any, Generic, TypeVar

from msgspec import Struct, field

T = TypeVar("T")


class Problem(Struct):
    """An RFC 9457 problem document. `code` is stable, and `detail` names the field and the fix."""

    type: str
    title: str
    status: int
    code: str
    detail: str


class Page(Struct, Generic[T]):
    items: list[T]
    next: str | None


class Receipt(Struct):
    id: str
    state: str
    warnings: list[str] = []


class BatchItem(Struct):
    """Either `id` and `state`, or `error`."""

    id: str | None = None
    state: str | None = None
    warnings: list[str] = []
    error: Problem | None = None


class BatchReceipt(Struct):
    items: list[BatchItem]


class Progress(Struct):
    done: int
    total: int
    seconds_left: float | None


class To(Struct):
    """`users` and `addresses` hold the first hundred."""

    users: list[str]
    topics: list[str]
    addresses: list[str]
    size: int


class Notification(Struct):
    id: str
    state: str
    counts: dict[str, dict[str, int]]
    progress: Progress
    to: To
    title: str | None
    body: str | None
    url: str | None
    data: dict[str, Any]
    channels: list[str]
    priority: str
    task: str | None
    actor: str | None
    category: str | None
    template: str | None
    critical: bool
    post: str | None
    campaign: bool
    merged: bool
    retracted: bool
    created_at: datetime
    send_at: datetime | None
    started_at: datetime | None
    finished_at: datetime | None

    def count(self, *statuses: str) -> int:
        """The deliveries in any of these statuses, on all channels."""
        return sum(counts.get(status, 0) for counts in self.counts.values() for status in statuses)


class Attempt(Struct):
    at: datetime
    provider: str
    device: str | None
    outcome: str
    reason: str | None


class Report(Struct):
    """What a service or a client said later: `delivered`, `opened` or `bounced`."""

    at: datetime
    event: str
    reason: str | None


class Delivery(Struct):
    id: str
    notification: str
    user: str | None
    address: str | None
    channel: str
    status: str
    reason: str | None
    detail: str | None
    # The notification that it was digested into, or replaced by.
    successor: str | None
    scheduled_for: datetime | None
    attempts: list[Attempt]
    receipts: list[Report]


class Forecast(Struct):
    """What one recipient would get. `queued` means that it would go to its provider now."""

    user: str | None
    address: str | None
    channel: str
    status: str
    reason: str | None
    detail: str | None
    scheduled_for: datetime | None
    title: str | None
    body: str | None
    url: str | None


class DryRun(Struct):
    """`counts` and `deliveries` cover the first `examined` of the `audience`, which is an upper bound."""

    state: str
    audience: int
    examined: int
    counts: dict[str, dict[str, int]]
    deliveries: list[Forecast]
    warnings: list[str]


class InboxItem(Struct):
    id: str
    title: str | None
    body: str | None
    url: str | None
    data: dict[str, Any]
    topic: str | None
    actor: str | None
    category: str | None
    read: bool
    created_at: datetime


class InboxPage(Page[InboxItem]):
    unread: int
    last_event_id: str


class User(Struct):
    id: str
    name: str | None
    email: str | None
    phone: str | None
    locale: str | None
    timezone: str | None
    quiet_hours: dict[str, str] | None
    data: dict[str, Any] | None
    created_at: datetime


class Device(Struct):
    """A webhook's `secret` comes only when it is registered or rotated."""

    id: str
    platform: str
    provider: str | None
    active: bool
    reason: str | None
    registered_at: datetime
    token: str | None = None
    url: str | None = None
    endpoint: str | None = None
    secret: str | None = None


class Preferences(Struct):
    """Only what the user has chosen. The app's defaults hold for the rest."""

    channels: dict[str, bool] = {}
    categories: dict[str, dict[str, bool]] = {}


class Defaults(Struct):
    """A channel that is not named is on."""

    channels: dict[str, bool]


class Category(Struct):
    name: str
    label: str | None
    defaults: dict[str, bool]
    required: bool


class CategoryChoice(Struct):
    """`channels` says what the user gets now, whether by their own choice or by default."""

    name: str
    label: str | None
    required: bool
    channels: dict[str, bool]


class Block(Struct):
    user: str


class RowError(Struct):
    line: int
    detail: str


class ImportResult(Struct):
    """`errors` lists the first 10,000 of the rows that `failed`."""

    imported: int
    failed: int
    columns: dict[str, str]
    errors: list[RowError]


class ImportProgress(Struct):
    imported: int
    failed: int
    bytes_read: int
    bytes_total: int


class Topic(Struct, kw_only=True):
    id: str
    subscribers: int
    name: str | None
    public: bool
    channels: list[str] | None
    template: str | None
    via: dict[str, str] | None
    sender: str | None = field(name="from")
    reply_to: str | None


class Subscription(Struct):
    topic: str
    user: str
    notify: bool
    muted: bool


class Subscribed(Struct):
    """`unsubscribed` had left the topic, and stay out."""

    subscribed: int
    unsubscribed: int


class Lane(Struct):
    priority: str
    task: str | None
    provider: str | None
    origin: str | None
    backlog: int
    age: float
    next_due_at: datetime
    weight: float
    paused: bool


class Brake(Struct):
    """With neither field, it holds the whole app."""

    task: str | None
    provider: str | None


class Brakes(Struct):
    brakes: list[Brake]


class Queues(Page[Lane]):
    brakes: list[Brake]


class Cancelled(Struct):
    notifications: int


class Task(Struct):
    task: str
    weight: float


class Provider(Struct):
    """Only one that was set through the API has `settings`, less its secrets."""

    name: str
    type: str
    channel: str
    state: str
    rate: float | None
    concurrency: int
    window: int
    in_flight: int
    origins_down: int
    last_error: str | None
    last_error_at: datetime | None
    fallback: str | None
    settings: dict[str, Any] | None


class Check(Struct):
    """`ok` is None where the service offers no way to check."""

    ok: bool | None
    detail: str | None


class VapidKey(Struct):
    public_key: str


class Hook(Struct):
    """`secret` comes only when it is made or rotated."""

    id: str
    url: str
    events: list[str]
    active: bool
    created_at: datetime
    last_error: str | None
    last_error_at: datetime | None
    secret: str | None = None


class Taken(Struct):
    """How many reports there were, and how many of them concerned something that the server knows."""

    reports: int
    applied: int


class Suppression(Struct):
    """`scope` is `all`, `topics` (mail to any topic), `topic` or `category`.

    An erased user's `address` is None.
    """

    address: str | None
    scope: str
    topic: str | None
    category: str | None
    reason: str
    created_at: datetime


class App(Struct):
    name: str
    weight: float


class Key(Struct):
    """`key` comes once, when it is made."""

    id: str
    hint: str
    name: str | None
    scope: str
    app: str | None
    created_at: datetime
    revoked_at: datetime | None
    key: str | None = None
