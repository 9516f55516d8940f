"""What the doctor reports."""

from typing import Literal

from msgspec import Struct


class Finding(Struct):
    """A `problem` stops the server or some of its sending. A `warning` may be as intended."""

    status: Literal["ok", "skipped", "warning", "problem"]
    check: str
    detail: str
    fix: str | None = None
