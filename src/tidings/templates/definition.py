"""A template as it is written, and which of its variants a reader gets."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, field

from tidings import inputs
from tidings.inputs import KB, Input

ChannelName = Literal["inbox", "push", "email", "sms", "webhook", "chat"]
Tag = Annotated[str, Meta(pattern=r"^[A-Za-z]{2,3}(?:[-_][A-Za-z0-9]{2,8}){0,4}$(?!\n)")]

# The most bytes that each field may have, as it is written and as it is rendered.
LIMITS = {"title": KB, "body": 64 * KB, "html": 512 * KB, "url": 8 * KB}


def tidy(text: str) -> str:
    """Without what editors differ in, so that a file gives the same template wherever it was saved."""
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


class Wording(Input):
    title: str | None = None
    body: str | None = None
    html: str | None = None
    url: str | None = None

    def __post_init__(self) -> None:
        for name, limit in LIMITS.items():
            if text := getattr(self, name):
                inputs.within(name, text, limit)
                setattr(self, name, tidy(text))


class Translation(Wording):
    """`variants` holds what differs on one channel."""

    variants: dict[ChannelName, Wording] = {}

    def __post_init__(self) -> None:
        super().__post_init__()
        for channel, wording in self.variants.items():
            if wording.html is not None and channel != "email":
                raise ValueError(f"`variants.{channel}` cannot have `html`, which only email shows")
        self.variants = {
            channel: wording for channel, wording in self.variants.items() if wording != Wording()
        }


class Definition(Translation):
    """`locale` is the language of the default text, and `locales` holds the others.

    `channels`, `category`, `from`, `reply_to` and `via` are defaults for sends.
    """

    locale: Tag | None = None
    locales: Annotated[dict[Tag, Translation], Meta(max_length=200)] = {}
    layout: bool = True
    channels: Annotated[list[ChannelName], Meta(min_length=1, max_length=6)] | None = None
    expose: Annotated[list[str], Meta(max_length=200)] = []
    category: str | None = None
    sender: str | None = field(default=None, name="from")
    reply_to: str | None = None
    via: dict[ChannelName, str] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not any(w.title or w.body or w.html for w in (self, *self.variants.values())):
            raise ValueError("Give a `title`, `body` or `html`, for readers of no language in `locales`")
        if len(set(map(plain_tag, self.locales))) < len(self.locales):
            raise ValueError("`locales` has the same language twice, in different spellings")
        self.locales = {tag: each for tag, each in self.locales.items() if each != Translation()}
        for key in self.expose:
            inputs.name("expose", key)
        if self.category is not None:
            inputs.name("category", self.category)


class Source(NamedTuple):
    """One field of one variant."""

    field: str
    locale: str | None
    channel: str | None
    text: str

    @property
    def path(self) -> str:
        """Where it is in the definition, such as `locales.pt.variants.email.title`."""
        locale = f"locales.{self.locale}." if self.locale else ""
        return locale + (f"variants.{self.channel}." if self.channel else "") + self.field


def sources(definition: Definition) -> Iterator[Source]:
    for locale, translation in [(None, definition), *definition.locales.items()]:
        for channel, wording in [(None, translation), *translation.variants.items()]:
            for name in LIMITS:
                if (text := getattr(wording, name)) is not None:
                    yield Source(name, locale, channel, text)


def plain_tag(locale: str | None) -> str:
    return (locale or "").lower().replace("_", "-")


def choose(written: Iterable[Source], channel: str, locale: str | None) -> dict[str, Source]:
    """For each field, the nearest language that has it, and within a language the channel's own."""
    wanted = plain_tag(locale) + "-"
    fitting = [
        source
        for source in written
        if source.channel in (None, channel)
        and (source.locale is None or wanted.startswith(plain_tag(source.locale) + "-"))
        and (source.field != "html" or channel == "email")
    ]
    fitting.sort(key=lambda source: (len(source.locale or ""), source.channel is not None))
    chosen = {source.field: source for source in fitting}
    # These two say the same thing, and either can be made from the other. So a translated one wins.
    body, html = chosen.get("body"), chosen.get("html")
    if body and html and body.text and html.text and (body.locale is None) != (html.locale is None):
        del chosen["body" if body.locale is None else "html"]
    return {name: source for name, source in chosen.items() if source.text}
