"""Users, devices and subscriptions as callers write them."""

import re
import zoneinfo
from functools import cache
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType

from tidings import inputs
from tidings.audience import chat_addresses, push_addresses
from tidings.inputs import Input

MAX_DEVICES = 100
MAX_TOPICS = 10_000
MAX_CATEGORIES = 200

ChannelName = Literal["inbox", "push", "email", "sms", "webhook", "chat"]
Choices = dict[ChannelName, bool | None]

_LOCALE = re.compile(r"[A-Za-z]{2,3}(?:[-_][A-Za-z0-9]{2,8}){0,4}")
_CLOCK_TIME = re.compile(r"([01]\d|2[0-3]):[0-5]\d", re.ASCII)
_APNS_TOKEN = re.compile(r"(?:[0-9a-f]{2}){1,200}")


def _apns_token(text: str) -> str:
    if not _APNS_TOKEN.fullmatch(text.lower()):
        raise ValueError("`token` must be the device token in hexadecimal, without spaces")
    return text.lower()


_TOKENS = {"apns": _apns_token, "fcm": push_addresses.fcm_token, "onesignal": push_addresses.onesignal_token}
# The fields that a platform needs, and those that it may have. Any other has a `token`.
_DEVICE_FIELDS = {
    "webpush": (("endpoint", "keys"), ()),
    "webhook": (("url",), ()),
    "chat": (("url",), ("service", "token")),
}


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


class PreferenceChanges(Input):
    """What is absent stays as it is. Null takes a choice back, so that the app's default holds again."""

    channels: Choices | None = {}
    categories: Annotated[dict[str, Choices | None], Meta(max_length=MAX_CATEGORIES)] = {}

    def __post_init__(self) -> None:
        for name in self.categories:
            inputs.name("categories", name)


class WebPushKeys(Input):
    p256dh: str
    auth: str


class NewDevice(Input, dict=True):
    """`token` for apns, fcm and onesignal; `endpoint` and `keys` for webpush; `url` for webhook and chat.

    A chat URL on a host of your own also needs its `service`. ntfy and Telegram may have a `token`.
    """

    platform: Literal["apns", "fcm", "onesignal", "webpush", "webhook", "chat"]
    token: str | None = None
    url: str | None = None
    endpoint: str | None = None
    keys: WebPushKeys | None = None
    service: str | None = None
    provider: str | None = None
    # Taken and not used, so that a browser's subscription can be passed on as it is.
    expiration_time: float | None = msgspec.field(default=None, name="expirationTime")

    def __post_init__(self) -> None:
        needed, optional = _DEVICE_FIELDS.get(self.platform, (("token",), ()))
        for field in ("token", "url", "endpoint", "keys", "service"):
            given = getattr(self, field) is not None
            if given != (field in needed) and field not in optional:
                raise ValueError(f"The platform {self.platform} {'takes no' if given else 'needs'} `{field}`")
        if self.provider is not None:
            inputs.name("provider", self.provider)
        # The address as it is stored, and what its provider needs beside it.
        self.address, self.secret = self._registration()

    @property
    def url_field(self) -> str | None:
        return "url" if self.url is not None else "endpoint" if self.endpoint is not None else None

    def _registration(self) -> tuple[str, str | None]:
        if self.endpoint is not None and self.keys is not None:
            endpoint = inputs.web_url("endpoint", self.endpoint)
            return endpoint, push_addresses.webpush_keys(self.keys.p256dh, self.keys.auth)
        if self.url is None:
            return _TOKENS[self.platform](self.token or ""), None
        url = inputs.web_url("url", self.url)
        return (
            chat_addresses.register(url, self.service, self.token) if self.platform == "chat" else (url, None)
        )


def stored_address(platform: str, address: str, secret: str | None) -> str:
    """A token or URL, spelled as registering it would store it."""
    if platform in _TOKENS:
        return _TOKENS[platform](address)
    url = inputs.web_url("token", address)
    return (
        chat_addresses.register(url, chat_addresses.read_secret(secret)[0], None)[0]
        if platform == "chat"
        else url
    )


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
    preferences: PreferenceChanges | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.id = inputs.name("id", self.id)
        if self.topics:
            self.topics = [t if isinstance(t, Edge) else inputs.topic("topics", t) for t in self.topics]
        if self.blocks:
            self.blocks = [inputs.name("blocks", other) for other in self.blocks]
            if self.id in self.blocks:
                raise ValueError("`blocks` cannot name the user themselves")
