"""What callers are shown. These are the API's reply shapes."""

from datetime import datetime
from typing import Any, Generic, TypeVar

from msgspec import Struct, field

T = TypeVar("T")


class Page(Struct, Generic[T]):
    items: list[T]
    next: str | None


class InboxItem(Struct, gc=False):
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


class InboxPage(Struct):
    items: list[InboxItem]
    next: str | None
    unread: int
    # A stream that starts after this goes on from the page.
    last_event_id: str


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
    """One recipient on one channel. `detail` explains a `reason` that is a code."""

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


class Progress(Struct):
    """Deliveries settled and in all, and the seconds left at the pace so far."""

    done: int
    total: int
    seconds_left: float | None


class To(Struct):
    """`users` and `addresses` hold the first hundred."""

    users: list[str]
    topics: list[str]
    addresses: list[str]
    size: int


class Notification(Struct, kw_only=True):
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


class Lane(Struct):
    """`provider` is null until a send starts. `age` is the wait of the oldest due job, in seconds."""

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
    task: str | None
    provider: str | None


class Queues(Struct):
    items: list[Lane]
    next: str | None
    brakes: list[Brake] = field(default_factory=list)


class Provider(Struct):
    """`state` is `ok`, `throttled`, `down` or `paused`."""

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
    # Less its secrets. Only for one that was set through the API.
    settings: dict[str, Any] | None


class Suppression(Struct):
    """`scope` is `all`, `topics` (mail to any topic), `topic` or `category`.

    An erased user's `address` is null.
    """

    address: str | None
    scope: str
    topic: str | None
    category: str | None
    reason: str
    created_at: datetime


class RowError(Struct):
    line: int
    detail: str


class ImportResult(Struct):
    """`errors` lists the first 10,000 of the rows that `failed`."""

    imported: int = 0
    failed: int = 0
    columns: dict[str, str] = {}
    errors: list[RowError] = []


class ImportProgress(Struct):
    imported: int
    failed: int
    bytes_read: int
    bytes_total: int
