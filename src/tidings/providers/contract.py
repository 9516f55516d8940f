"""What every provider implements. A provider sends and classifies; the pipeline decides what follows."""

import enum
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import msgspec


class Verdict(enum.IntEnum):
    ACCEPTED = 1
    RETRY = 2  # This try failed and the next may not. Spends a retry.
    THROTTLED = 3  # Asked to slow down. Spends no retry.
    UNREACHABLE = 4  # Nothing was sent, for want of a connection. Spends no retry.
    REJECTED = 5  # This message will never be taken at this address.
    GONE = 6  # Proof that the address is dead.
    SUSPECT = 7  # Our settings or this one address is wrong. Fails this attempt only.
    MISCONFIGURED = 8  # Our settings are wrong for everyone. Pauses the provider, and spends no retry.


class Outcome(msgspec.Struct, frozen=True, gc=False):
    verdict: Verdict
    # Short, and of use to a person. Never holds an address, token or secret.
    reason: str = ""
    retry_after: float | None = None
    # For GONE: when the address died, in epoch seconds. One that was registered again since is kept.
    gone_at: float | None = None


ACCEPTED = Outcome(Verdict.ACCEPTED)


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


class Recipient(msgspec.Struct, gc=False):
    # The same on every repeat, so that receivers can drop duplicates. ASCII letters, digits and `_`.
    delivery: str
    # The user's own id; None for a bare address.
    user: str | None
    # A push token, webhook URL or email address.
    address: str
    secret: str | None = None
    name: str | None = None
    unsubscribe_url: str | None = None


Done = Callable[[Outcome], None]
Send = Callable[[Recipient, Done], None]


class Provider(ABC):
    channel: ClassVar[str]
    # The devices that it serves. None where the address is the user's own, as for email.
    platform: ClassVar[str | None] = None
    # Requests in flight at most, unless the operator sets `concurrency`.
    default_concurrency: ClassVar[int]

    @abstractmethod
    def prepare(self, message: Message) -> Send:
        """Encodes what recipients share, once.

        The function returned starts one attempt and returns at once. It calls `done` exactly once, from
        a later turn of the event loop, and never retries. It is a callback because a task for each
        request costs too much.
        """

    def origin(self, address: str) -> str | None:
        """Where users supply the address: the server behind it, which throttles and fails on its own."""
        return None

    @abstractmethod
    async def close(self) -> None:
        """Drops connections. Attempts still in flight are abandoned without `done`."""
