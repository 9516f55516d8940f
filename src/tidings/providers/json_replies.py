"""Reads the JSON in a service's reply, which may be anything at all."""

from typing import TypeVar

from msgspec.json import decode

from tidings.net.http import Reply
from tidings.providers.contract import Outcome, Verdict

T = TypeVar("T")


def read(reply: Reply, shape: type[T]) -> T | None:
    try:
        return decode(reply.body, type=shape)
    except (ValueError, RecursionError):
        return None


def success(reply: Reply, shape: type[T], service: str) -> T | Outcome:
    """Where success carries a body, a status without it may come from something in between."""
    if not reply.whole:
        problem = "was cut off or too large"
    elif (body := read(reply, shape)) is not None:
        return body
    elif not reply.body.strip():
        problem = "was empty"
    elif reply.body.lstrip().startswith(b"<"):
        problem = "was HTML, not JSON"
    else:
        problem = "was not the JSON expected"
    return Outcome(Verdict.RETRY, f"{service} {reply.status}: the reply {problem}")
