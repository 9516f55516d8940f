"""What every reader returns."""

import json
from collections.abc import Iterator
from typing import Protocol

import msgspec

from tidings.audience.models import UserRecord

_SHOWN_LENGTH = 60


class BadRow(msgspec.Struct):
    line: int
    detail: str


class Rows(Protocol):
    """Each good row comes with its first line in the file, counted from 1 as an editor would."""

    columns: dict[str, str]

    def __iter__(self) -> Iterator[tuple[int, UserRecord] | BadRow]: ...


def shown(text: str) -> str:
    """Text from the file, made fit for a message: short, quoted, and with control characters escaped."""
    short = text if len(text) <= _SHOWN_LENGTH else f"{text[:_SHOWN_LENGTH]}…"
    return json.dumps(short, ensure_ascii=False)
