"""The SDK. Replies are typed in `models`, and what a caller writes in `fields`."""

from tidings.client.clients import AsyncTidings, Tidings
from tidings.client.errors import (
    ApiError,
    BadArgument,
    Busy,
    Conflict,
    ConnectionFailed,
    Forbidden,
    Invalid,
    NotFound,
    TidingsError,
    Unauthorized,
    UnexpectedReply,
    WaitTimeout,
)
from tidings.client.outbox import Outbox

__all__ = [
    "ApiError",
    "AsyncTidings",
    "BadArgument",
    "Busy",
    "Conflict",
    "ConnectionFailed",
    "Forbidden",
    "Invalid",
    "NotFound",
    "Outbox",
    "Tidings",
    "TidingsError",
    "Unauthorized",
    "UnexpectedReply",
    "WaitTimeout",
]
