"""Users, devices and subscriptions as callers write them."""

import re
import zoneinfo
from functools import cache
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, UnsetType

from tidings import inputs
from tidings.inputs import Input

MAX_DEVICES = 100
MAX_TOPICS = 10_000

_LOCALE = re.compile(r"[A-Za-z]{2,3}(?:[-_][A-Za-z0-9]{2,8}){0,4}")
_CLOCK_TIME = re.compile(r"([01]\d|2[0-3]):[0-5]\d", re.ASCII)
_APNS_TOKEN = re.compile(r"(?:[0-9a-f]{2}){1,200}")


@cache
def _timezones() -> dict[str, str]:
    return {zone.lower(): zone for zone in zoneinfo.available_timezones() - {"localtime"}}


class QuietHours(Input):
    start: str
    end: str

    def __post_init__(self) -> None:
        for field, value in (("start", self.start), ("end", self.end)):
            if not _CLOCK_TIME.fullmatch(value):
                raise ValueError(f"`{field}` must be a time from 00:00 to 23:59")


class Profile(Input):
    """A user's own fields. An absent field stays as it is, and null clears it."""

    name: str | UnsetType | None = UNSET
    email: str | UnsetType | None = UNSET
    phone: str | UnsetType | None = UNSET
    locale: str | UnsetType | None = UNSET
    timezone: str | UnsetType | None = UNSET
    quiet_hours: QuietHours | UnsetType | None = UNSET
    data: dict[str, Any] | UnsetType | None = UNSET

    def __post_init__(self) -> None:
        if isinstance(self.name, str):
            inputs.within("name", inputs.line("name", self.name), inputs.KB)
        if isinstance(self.email, str):
            self.email = inputs.email("email", self.email)
        if isinstance(self.phone, str):
            self.phone = inputs.phone("phone", self.phone)
        if isinstance(self.locale, str):
            if not _LOCALE.fullmatch(self.locale):
                raise ValueError("`locale` must be a language tag such as en or pt-BR")
            self.locale = self.locale.replace("_", "-")
        if isinstance(self.timezone, str):
            self.timezone = _timezones().get(self.timezone.lower())
            if self.timezone is None:
                raise ValueError("`timezone` must be an IANA name such as Europe/Berlin")
        if self.data:
            inputs.data("data", self.data)


class NewDevice(Input):
    platform: Literal["apns", "webhook"]
    token: str | None = None
    url: str | None = None
    provider: str | None = None

    def __post_init__(self) -> None:
        needed, other = ("url", "token") if self.platform == "webhook" else ("token", "url")
        if getattr(self, needed) is None or getattr(self, other) is not None:
            raise ValueError(f"The platform {self.platform} needs `{needed}` and takes no `{other}`")
        if self.url is not None:
            self.url = inputs.web_url("url", self.url)
        if self.token is not None:
            self.token = self.token.lower()
            if not _APNS_TOKEN.fullmatch(self.token):
                raise ValueError("`token` must be the device token in hexadecimal, without spaces")
        if self.provider is not None:
            inputs.name("provider", self.provider)

    @property
    def address(self) -> str:
        return self.url or self.token or ""


class EdgeOptions(Input):
    """`notify: false` is inbox only, and `muted` is nothing. An absent field stays as it is."""

    notify: bool | None = None
    muted: bool | None = None


class Edge(EdgeOptions, kw_only=True):
    topic: str | int

    def __post_init__(self) -> None:
        self.topic = inputs.topic("topic", self.topic)


class UserRecord(Profile, kw_only=True):
    """A user with all that belongs to them: a line of an import, or an object in `to.users`."""

    id: str | int
    topics: Annotated[list[str | int | Edge], Meta(max_length=MAX_TOPICS)] = []
    devices: Annotated[list[NewDevice], Meta(max_length=MAX_DEVICES)] = []
    blocks: Annotated[list[str | int], Meta(max_length=10_000)] = []

    def __post_init__(self) -> None:
        super().__post_init__()
        self.id = inputs.name("id", self.id)
        if self.topics:
            self.topics = [t if isinstance(t, Edge) else inputs.topic("topics", t) for t in self.topics]
        if self.blocks:
            self.blocks = [inputs.name("blocks", other) for other in self.blocks]
            if self.id in self.blocks:
                raise ValueError("`blocks` cannot name the user themselves")
