"""A template as the editor's fields, and back. A field's name is its path, as errors give it."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct

from tidings import clock, inputs
from tidings.api.routes.templates import Template
from tidings.errors import Invalid
from tidings.templates.definition import LIMITS, Definition, Tag, Wording, plain_tag, sources
from tidings.web.console import entries
from tidings.web.console.forms import Fields

_DATA_READ = re.compile(r"(?<![\w.])data((?:\.\w+){1,8})(?:\s*\|\s*(\w+))?")
_LOOPED_OVER = re.compile(r"\bin\s+data((?:\.\w+){1,8})")


class Part(Struct, frozen=True, order=True):
    """The words of one language on one channel. Empty stands for the default language, and every channel."""

    locale: str = ""
    channel: str = ""

    @classmethod
    def parse(cls, key: str) -> "Part":
        locale, _, channel = key.partition("/")
        return cls(locale, channel)

    @property
    def key(self) -> str:
        return f"{self.locale}/{self.channel}"

    @property
    def prefix(self) -> str:
        locale = f"locales.{self.locale}." if self.locale else ""
        return locale + (f"variants.{self.channel}." if self.channel else "")


def fields_of(template: Template) -> tuple[list[Part], dict[str, str]]:
    """Its parts, and the text of each field that is set. An empty text leaves the field out."""
    words = {name: getattr(template, name) for name in (*LIMITS, "variants", "locales")}
    written = list(sources(Definition(**words)))
    parts = {Part(), *(Part(source.locale or "", source.channel or "") for source in written)}
    return sorted(parts), {source.path: source.text for source in written}


def parts_of(form: Fields) -> list[Part]:
    return sorted({Part(), *map(Part.parse, form.all("part"))})


def texts_of(form: Fields) -> list[str]:
    return [text for part in parts_of(form) for text in _wording(form, part).values()]


def new_part(form: Fields) -> Part:
    locale, channel = form.get("language"), form.get("channel")
    if not (locale or channel):
        raise Invalid("Give a `language`, a channel, or both.")
    try:
        msgspec.convert(locale or "en", Tag)
    except msgspec.ValidationError:
        raise Invalid("`language` must be a tag such as de or pt-BR.") from None
    spellings = {plain_tag(part.locale): part.locale for part in parts_of(form)}
    return Part(spellings.get(plain_tag(locale), locale), channel)


def definition(form: Fields) -> dict[str, Any]:
    """As the API takes it."""
    whole = entries.send_defaults(form) | form.filled("locale", "category")
    whole |= {"layout": bool(form.get("layout")), "expose": entries.lines(form, "expose")}
    for part in parts_of(form):
        place = whole.setdefault("locales", {}).setdefault(part.locale, {}) if part.locale else whole
        place = place.setdefault("variants", {}).setdefault(part.channel, {}) if part.channel else place
        place |= _wording(form, part)
    return whole


def sample_data(texts: Iterable[str]) -> dict[str, Any]:
    """A guess at what a send would carry, for a first preview."""
    now = clock.to_datetime(clock.now()).isoformat(timespec="seconds")
    by_filter: dict[str, object] = {"money": "19.99", "percent": 0.25, "listed": ["Ada", "Bob"]}
    by_filter |= dict.fromkeys(("plural", "number"), 2) | dict.fromkeys(("date", "time", "datetime"), now)
    text = "\n".join(texts)
    values: dict[str, object] = {path: [] for path in _LOOPED_OVER.findall(text)}
    for path, first_filter in _DATA_READ.findall(text):
        values[path] = by_filter.get(first_filter, values.get(path, path.rpartition(".")[2].upper()))
    sample: dict[str, Any] = {}
    # The deepest come first, so that `data.a.b` has made `data.a` a record before that is given a value.
    for path in sorted(values, key=lambda path: -path.count(".")):
        *steps, last = path[1:].split(".")
        place = sample
        for step in steps:
            place = place.setdefault(step, {})
        place.setdefault(last, values[path])
    return sample


def _wording(form: Fields, part: Part) -> dict[str, str]:
    words = {name: form.raw(part.prefix + name) for name in LIMITS if form.get(part.prefix + name)}
    for name in form.all(part.prefix + "without"):
        if name in words:
            raise Invalid(f"`{part.prefix}{name}` has a text, and is left out too. Clear one or the other.")
        words[name] = ""
    try:
        inputs.convert(words, Wording)
    except Invalid as error:  # Checked within the whole, it would not say in which part.
        raise Invalid(error.detail.replace("`", f"`{part.prefix}", 1)) from None
    return words
