"""What every provider implements. A provider sends and classifies; the pipeline decides what follows."""

import enum
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Literal

import msgspec

from tidings.deliveries.models import Text


class Verdict(enum.IntEnum):
    ACCEPTED = 1
    RETRY = 2  # This try failed and the next may not. Spends a retry.
    THROTTLED = 3  # Asked to slow down. Spends no retry.
    UNREACHABLE = 4  # Nothing was sent, for want of a connection. Spends no retry.
    REJECTED = 5  # This message will never be taken at this address.
    GONE = 6  # Proof that the address is dead.
    SUSPECT = 7  # Our settings or this one address is wrong. Fails this attempt only.
    MISCONFIGURED = 8  # Our settings are wrong for everyone. Pauses the provider, and spends no retry.
    OPTED_OUT = 9  # The recipient has told the service itself to stop.


class Outcome(msgspec.Struct, frozen=True, gc=False):
    verdict: Verdict
    # Short, and of use to a person. Never holds an address, token or secret.
    reason: str = ""
    retry_after: float | None = None
    # For GONE: when the address died, in epoch seconds. One that was registered again since is kept.
    gone_at: float | None = None
    # The answer was about this address alone, and says little of the service.
    personal: bool = False
    # For REJECTED: the address is dead if this keeps happening.
    soft_bounce: bool = False


ACCEPTED = Outcome(Verdict.ACCEPTED)


class Attachment(msgspec.Struct, frozen=True):
    filename: str
    content_type: str
    content: bytes


class Message(msgspec.Struct, frozen=True, kw_only=True):
    """The part of a send that all its recipients share. Times are epoch seconds."""

    id: int
    created_at: float
    expires_at: float
    priority: str = "normal"
    title: str | None = None
    body: str | None = None
    html: str | None = None
    url: str | None = None
    data: dict[str, Any] = {}
    sender: str | None = None
    reply_to: str | None = None
    attachments: tuple[Attachment, ...] = ()
    collapse_key: str | None = None
    badge: int | None = None
    sound: str | None = None
    image: str | None = None
    # A push that shows nothing, and only wakes the app.
    silent: bool = False
    # The send's `overrides` for this provider, to be merged over its payload.
    overrides: dict[str, Any] = {}

    def saying(self, text: Text) -> "Message":
        return msgspec.structs.replace(self, title=text.title, body=text.body, html=text.html, url=text.url)


class Recipient(msgspec.Struct, gc=False):
    # The same on every repeat, so that receivers can drop duplicates. Up to 50 of a-z, 0-9 and `_`.
    # It is signed, so whoever holds it may report on the delivery.
    delivery: str
    # The user's own id; None for a bare address.
    user: str | None
    # A push token, a URL, an email address, or a phone number in E.164.
    address: str
    # What the provider's `register` kept beside the address.
    secret: str | None = None
    name: str | None = None
    unsubscribe_url: str | None = None
    # Their own words, if they have any. See `prepare_personal`.
    text: Text | None = None


class Receipt(msgspec.Struct, frozen=True):
    """What a service or a client reports later. It names a delivery, an address, or both."""

    event: Literal[
        "delivered", "opened", "failed", "soft_bounce", "hard_bounce", "complaint", "stop", "start"
    ]
    delivery: str | None = None
    address: str | None = None
    reason: str = ""


Done = Callable[[Outcome], None]
Send = Callable[[Recipient, Done], None]


class Provider(ABC):
    channel: ClassVar[str]
    # The devices that it serves. None where the address is the user's own, as for email.
    platform: ClassVar[str | None] = None
    # Requests in flight at most, unless the operator sets `concurrency`.
    default_concurrency: ClassVar[int]
    # The service's own quota, a second, unless the operator sets `rate`.
    default_rate: ClassVar[float | None] = None
    # Whether what `prepare` returns puts each recipient's own `text` in place of the message's.
    takes_own_text: ClassVar[bool] = False

    @abstractmethod
    def prepare(self, message: Message) -> Send:
        """Encodes what recipients share, once.

        The function returned starts one attempt and returns at once. It calls `done` exactly once, from
        a later turn of the event loop, and never retries. It is a callback because a task for each
        request costs too much.
        """

    def prepare_personal(self, message: Message) -> Send:
        """For recipients who each have a `text`. It prepares as it sends, and again only if it must."""
        last: tuple[Text, Send] | None = None

        def send(recipient: Recipient, done: Done) -> None:
            nonlocal last
            text = recipient.text or Text()
            if last is None or not (self.takes_own_text or last[0] is text):
                last = text, self.prepare(message.saying(text))
            last[1](recipient, done)

        return send

    def origin(self, address: str) -> str | None:
        """Where users supply the address: the server behind it, which throttles and fails on its own."""
        return None

    async def check(self) -> Outcome | None:
        """Tries the credentials without reaching any recipient. None where the service offers no way to."""
        return None

    @abstractmethod
    async def close(self) -> None:
        """Drops connections. Attempts still in flight are abandoned without `done`."""
