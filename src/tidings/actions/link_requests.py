"""What a caller says of a link."""

from datetime import datetime
from typing import Annotated

from msgspec import UNSET, Meta, UnsetType

from tidings import clock, inputs
from tidings.inputs import Input
from tidings.links import aliases, targets
from tidings.links.store import MAX_TITLE_BYTES
from tidings.pipeline.requests import check_idempotency_key

Moment = Annotated[datetime, Meta(tz=True)]
Lifetime = Annotated[float, Meta(gt=0, le=36_500)]

_LAST_YEAR = 9998


class NewLink(Input):
    """Without `expires_at` or `expires_in_days`, it never expires."""

    url: str
    alias: str | None = None
    title: str | None = None
    expires_at: Moment | None = None
    expires_in_days: Lifetime | None = None
    idempotency_key: str | None = None

    def __post_init__(self) -> None:
        self.url = targets.normalise(self.url)
        if self.alias is not None:
            aliases.check(self.alias)
        if self.idempotency_key is not None:
            check_idempotency_key("idempotency_key", self.idempotency_key)
        _check(self.title, self.expires_at, self.expires_in_days)


class LinkChanges(Input):
    """An absent field stays as it is, and null clears it."""

    url: str | UnsetType = UNSET
    title: str | UnsetType | None = UNSET
    expires_at: Moment | UnsetType | None = UNSET
    expires_in_days: Lifetime | UnsetType | None = UNSET

    def __post_init__(self) -> None:
        if self.url is not UNSET:
            self.url = targets.normalise(self.url)
        _check(self.title or None, self.expires_at or None, self.expires_in_days or None)


def expiry(at: datetime | None, in_days: float | None) -> int | None:
    if in_days:
        return clock.now() + max(round(in_days * clock.DAY), clock.SECOND)
    return clock.from_datetime(at) if at else None


def _check(title: str | None, expires_at: datetime | None, expires_in_days: float | None) -> None:
    if title:
        inputs.within("title", inputs.line("title", title), MAX_TITLE_BYTES)
    if expires_at and expires_in_days:
        raise ValueError("`expires_at` and `expires_in_days` cannot go together. Give one of them")
    if expires_at and expires_at.year > _LAST_YEAR:
        raise ValueError("`expires_at` is too far off. Leave it out for a link that never expires")
