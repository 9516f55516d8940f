"""Templates, as a caller writes them and as the server shows them."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, TypedDict

from msgspec import Struct, field

from tidings.client.fields import Id, Profile


class WordingFields(TypedDict, total=False):
    title: str | None
    body: str | None
    html: str | None
    url: str | None


class TranslationFields(WordingFields, total=False):
    """`variants` is by channel."""

    variants: Mapping[str, WordingFields]


class Definition(TranslationFields, total=False):
    """`locales` is by language tag."""

    locale: str | None
    locales: Mapping[str, TranslationFields]
    layout: bool
    channels: Sequence[str] | None
    expose: Sequence[str]
    category: str | None
    sender: str | None
    reply_to: str | None
    via: Mapping[str, str] | None


class Somebody(Profile, total=False):
    id: str


class Scene(TypedDict, total=False):
    """`user` and `actor` are a user's id, or the fields of a made-up one."""

    data: Mapping[str, Any] | None
    user: Id | Somebody | None
    actor: Id | Somebody | None
    locale: str | None
    timezone: str | None
    channels: Sequence[str] | None
    count: int


class Wording(Struct, omit_defaults=True):
    title: str | None = None
    body: str | None = None
    html: str | None = None
    url: str | None = None


class Translation(Wording):
    variants: dict[str, Wording] = {}


class Template(Translation, kw_only=True):
    name: str
    version: str | None
    created_at: datetime
    locale: str | None = None
    locales: dict[str, Translation] = {}
    layout: bool = True
    channels: list[str] | None = None
    expose: list[str] = []
    category: str | None = None
    sender: str | None = field(default=None, name="from")
    reply_to: str | None = None
    via: dict[str, str] | None = None


class TemplateVersion(Struct):
    name: str
    version: str
    created_at: datetime
    replaced_at: datetime | None


class Layout(Struct):
    html: str
    default: bool


class Rendered(Struct):
    title: str | None
    body: str | None
    html: str | None
    url: str | None


class Preview(Struct):
    """`data` is what clients would see of it."""

    channels: dict[str, Rendered]
    data: dict[str, Any]
