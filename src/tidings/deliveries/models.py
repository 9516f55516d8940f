"""A notification as it is stored: what was asked, which never changes, and how far it has come."""

import enum
from collections import Counter
from typing import Any

import msgspec

from tidings.audience.categories import Policy
from tidings.clock import DAY
from tidings.deliveries.status import PENDING, Channel, Status
from tidings.queue.lanes import Priority
from tidings.storage.sql import Row

# An id is the milliseconds since this moment, shifted to leave room for those made in the same one.
_ID_EPOCH = 1_767_225_600_000
_ID_SHIFT = 10
_USUAL_STEP = 300


def first_id_at(moment: int) -> int:
    return max(moment - _ID_EPOCH, 0) << _ID_SHIFT


def time_of(notification: int) -> int:
    return (notification >> _ID_SHIFT) + _ID_EPOCH


def user_key(user: int) -> str:
    """Stands where a topic's name would, so that a user's timeline finds what is scheduled for them."""
    return f"\x1f{user}"


class State(enum.IntEnum):
    scheduled = 1
    sending = 2
    paused = 3
    done = 4
    cancelled = 5


class Content(msgspec.Struct, omit_defaults=True, gc=False):
    """What an inbox item shows."""

    title: str | None = None
    body: str | None = None
    url: str | None = None
    data: dict[str, Any] | None = None
    topics: tuple[str, ...] = ()
    actor: str | None = None
    category: str | None = None


class Text(msgspec.Struct, frozen=True, gc=False):
    """The words that one recipient gets on one channel."""

    title: str | None = None
    body: str | None = None
    html: str | None = None
    url: str | None = None


class Style(msgspec.Struct, omit_defaults=True, gc=False):
    """What providers are told beside the content."""

    collapse_key: str | None = None
    badge: int | None = None
    sound: str | None = None
    image: str | None = None
    silent: bool = False
    # By a provider's type or name.
    overrides: dict[str, dict[str, Any]] | None = None


class File(msgspec.Struct, array_like=True):
    filename: str
    content_type: str
    content: bytes


class Gathering(msgspec.Struct, omit_defaults=True, gc=False):
    """How a notification joins a digest. It has `window`, in milliseconds, or `at`."""

    key: str
    channels: tuple[Channel, ...]
    window: int | None = None
    at: str | None = None
    template: int | None = None


class Plan(msgspec.Struct, omit_defaults=True, gc=False):
    """Who gets it, how and when."""

    created_at: int
    channels: tuple[Channel, ...]
    # Whether the caller or the topic chose the channels. If so, a recipient without an address is reported.
    named: bool = False
    # Numbers, in order. A negative one is an index into `addresses`.
    users: tuple[int, ...] = ()
    addresses: tuple[str, ...] = ()
    actor: int | None = None
    send_at: int | None = None
    ttl: int = DAY
    ttl_given: bool = False
    weight: float | None = None
    html: str | None = None
    via: dict[str, str] | None = None
    sender: str | None = None
    reply_to: str | None = None
    post: str | None = None
    style: Style | None = None
    has_files: bool = False
    # For the channels of an escalation: how long after the start each goes, unless it was seen by then.
    delays: dict[int, int] | None = None
    critical: bool = False
    track_links: bool = False
    # A template's version, and all the send's `data`. The content has only what the template exposes.
    template: int | None = None
    variables: dict[str, Any] | None = None
    digest: Gathering | None = None
    # For a digest itself: the notifications in it, oldest first, and what its unsubscribe link ends.
    members: tuple[int, ...] = ()
    member_topics: tuple[int, ...] = ()
    member_categories: tuple[str, ...] = ()

    @property
    def due_at(self) -> int:
        """A `ttl` runs from here and not from the start, so that time when the server was down counts."""
        return self.send_at or self.created_at

    @property
    def collapse_key(self) -> str | None:
        return self.style.collapse_key if self.style else None

    def versions(self) -> set[int]:
        """Of the templates that it needs."""
        return {version for version in (self.template, self.digest and self.digest.template) if version}

    def delay(self, channel: int) -> int:
        return self.delays.get(channel, 0) if self.delays else 0


class Notification(Row):
    id: int
    content: Content
    plan: Plan
    # Roughly the memory that it takes.
    size: int = 0

    def audience_keys(self) -> tuple[str, ...]:
        if self.plan.send_at is None:
            return self.content.topics
        return (*self.content.topics, *(user_key(user) for user in self.plan.users if user > 0))


class Cursor(msgspec.Struct, omit_defaults=True, gc=False):
    """How far the audience has been expanded on one channel."""

    # An upper bound: someone in two topics counts twice until their turn.
    remaining: int
    after: int | None = None
    # Recipients expanded since the current shard's turn began.
    in_shard: int = 0
    # While an escalation waits for its time.
    due_at: int | None = None
    # Set when expansion kept failing and was set aside.
    error: str | None = None


class Progress(msgspec.Struct, omit_defaults=True, gc=False):
    # Recipients that are accounted for, by channel and status.
    counts: dict[int, dict[int, int]] = {}
    cursors: dict[int, Cursor] = {}
    # The audience is those who had subscribed to `topics` before this position. None until sending starts.
    position: int | None = None
    topics: tuple[int, ...] = ()
    audience: int = 0
    started_at: int | None = None
    # The inbox position at which it was stored once for all; 0 while that is decided on but not yet done.
    broadcast: int | None = None
    # For each channel that a cancel cut short, the last user with a row.
    cut: dict[int, int | None] = {}
    # Providers whose share of it the operator has cancelled.
    dropped: tuple[str, ...] = ()
    # When it was resumed, if it was paused before it had started.
    resumed_at: int | None = None
    # A receipt has come for a delivery whose attempt was not yet recorded.
    overtaken: bool = False
    # Time spent sending, less pauses and outages; the last step that went into it, and when that was.
    worked_for: int = 0
    last_step: int = 0
    worked_at: int = 0
    # When something that an origin had held up last went out.
    overflow_sent_at: int = 0
    own_lane: bool = False
    retracted: bool = False
    # Its content is erased when it is done.
    critical: bool = False
    # What the app had set for the inbox when sending started, if anything. A merged item is judged by it.
    inbox_policy: Policy | None = None


class Entry(Row):
    """The part of a notification that changes."""

    id: int
    app: int
    state: State
    priority: Priority
    task: str | None
    finished_at: int | None
    trimmed: bool
    progress: Progress

    @property
    def lane_task(self) -> str:
        return self.task or (f"notification:{self.id}" if self.progress.own_lane else "")

    def count(self, channel: int, status: Status, number: int) -> None:
        counts = self.progress.counts.setdefault(channel, {})
        if total := counts.get(status, 0) + number:
            counts[status] = total
        else:
            counts.pop(status, None)

    def note_work(self, now: int) -> None:
        """A gap much longer than the last one was a pause, and says nothing of the pace."""
        progress = self.progress
        gap = now - (progress.worked_at or progress.started_at or now)
        progress.last_step = min(max(gap, 0), max(2 * progress.last_step, _USUAL_STEP))
        progress.worked_for, progress.worked_at = progress.worked_for + progress.last_step, now

    def unexpanded_status(self, channel: Channel) -> tuple[Status, str | None]:
        """What holds for a recipient whose turn has not come, or never will."""
        cursor = self.progress.cursors.get(channel)
        if channel is Channel.inbox and self.progress.broadcast:
            return Status.delivered, None
        if self.state is State.cancelled:
            return Status.cancelled, "cancelled"
        if cursor and cursor.error:
            return Status.exhausted, cursor.error
        waits_for_its_time = self.progress.position is None and self.state is not State.sending
        return Status.scheduled if waits_for_its_time or (cursor and cursor.due_at) else Status.queued, None

    def counts(self) -> dict[Channel, Counter[Status]]:
        counts = {
            Channel(c): Counter({Status(s): n for s, n in by.items()})
            for c, by in self.progress.counts.items()
        }
        for number, cursor in self.progress.cursors.items():
            channel = Channel(number)
            counts.setdefault(channel, Counter())[self.unexpanded_status(channel)[0]] += cursor.remaining
        return {channel: +by_status for channel, by_status in sorted(counts.items()) if +by_status}

    def pending(self) -> dict[int, int]:
        """What it adds to the backlog, by channel."""
        if self.finished_at is not None:
            return {}
        pending = {c: sum(by.get(status, 0) for status in PENDING) for c, by in self.progress.counts.items()}
        for channel, cursor in self.progress.cursors.items():
            if self.unexpanded_status(Channel(channel))[0] is Status.queued:
                pending[channel] = pending.get(channel, 0) + cursor.remaining
        return pending
