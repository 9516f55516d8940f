"""One field of one variant: what it is given, and what its result is held to."""

import re
from typing import Any

from tidings.inputs import KB
from tidings.templates import blanks, markup, values
from tidings.templates.definition import LIMITS
from tidings.templates.engine import Engine
from tidings.templates.failures import RenderError
from tidings.templates.values import Audience, rendering

Context = dict[str, Any]

_VARIABLES = frozenset({"user", "data", "actor", "items", "count", "unsubscribe_url"})
_OF_THE_SEND = frozenset({"data", "actor"})
_CONTROLS = re.compile(r" ?[\x00-\x1f\x7f-\x9f\u2028\u2029][ \x00-\x1f\x7f-\x9f\u2028\u2029]*")
_SHARED_CHARACTERS = 1024 * KB


class Shared:
    """What is worked out once for all the recipients of a send."""

    __slots__ = ("actor", "data", "forms", "room", "sealed")

    def __init__(self, context: Context) -> None:
        self.data = context.get("data")
        self.actor = context.get("actor")
        self.sealed: dict[tuple[str, str], Any] = {}
        self.forms: dict[tuple[str, Audience], blanks.Form] = {}
        self.room = _SHARED_CHARACTERS


class Field:
    def __init__(self, engine: Engine, name: str, path: str, source: str, language: str | None) -> None:
        script = engine.add(path, source)
        self.name, self.path, self.language = name, path, language
        self.words = script.words
        # The variables that it may read, each with its keys, or None for all of them.
        self.reads = {v: values.plain_keys(keys) for v, keys in script.reads.items() if v in _VARIABLES}
        self.blanks = script.blanks
        self._data_keys = {
            v: values.plain_keys(script.reads.get(f"{v}.data", set())) for v in ("user", "actor")
        }
        self._engine = engine
        self._is_shared = self.reads.keys() <= _OF_THE_SEND
        self._is_html = name == "html"
        self._limit = LIMITS[name]

    def reads_data_of(self, person: str) -> bool:
        keys = self.reads.get(person, ())
        return keys is None or "data" in keys

    def render(
        self,
        audience: Audience,
        shared: Shared,
        context: Context,
        lenient: bool = False,
        extra: Context | None = None,
    ) -> str:
        if extra or lenient or not self._is_shared:
            text = self._run(audience, shared, context, lenient, extra or {})
            if self.blanks:
                text = blanks.fill(blanks.form(text, self.blanks), context, self._is_html)
        else:
            if (form := shared.forms.get((self.path, audience))) is None:
                form = self._share(audience, shared, context)
            if not form[1]:
                return form[0]
            text = blanks.fill(form, context, self._is_html)
        text = text.strip()
        if self.name in ("title", "body") and len(text) * 4 <= self._limit and text.isprintable():
            return text
        return self._held_to_limits(text, lenient)

    def _share(self, audience: Audience, shared: Shared, context: Context) -> blanks.Form:
        text = self._run(audience, shared, context, False, {})
        form = blanks.form(text, self.blanks) if self.blanks else (text, [])
        if not form[1]:
            form = self._held_to_limits(text.strip(), False), []
        if shared.room > 0:
            shared.room -= len(text) + 200
            shared.forms[self.path, audience] = form
        return form

    def _run(
        self, audience: Audience, shared: Shared, context: Context, lenient: bool, given: Context
    ) -> str:
        for name in self.reads:
            if name not in _OF_THE_SEND:
                given[name] = self._seal(name, context.get(name))
            elif (self.path, name) in shared.sealed:
                given[name] = shared.sealed[self.path, name]
            else:
                given[name] = shared.sealed[self.path, name] = self._seal(name, context.get(name))
        rendering.audience, rendering.lenient = audience, lenient
        text = self._engine.run(self.path, given, lenient)
        # MiniJinja escapes slashes too, which would hide a link from all that reads the mail as text.
        return text.replace("&#x2f;", "/") if self._is_html else text

    def _seal(self, name: str, value: Any) -> Any:
        if name in self._data_keys:
            return values.person(value, self.reads[name], self._data_keys[name])
        if name == "data":
            return values.record(value, self.reads[name])
        return values.items(value) if name == "items" else values.seal(value)

    def _held_to_limits(self, text: str, lenient: bool) -> str:
        """Only what a caller could have sent inline."""
        if self.name in ("title", "url"):
            text = _CONTROLS.sub(" " if self.name == "title" else "", text)
        else:
            text = (markup.disarm(text) if self._is_html else text).replace("\0", "")
        if self.name == "url" and markup.runs_code(text):
            raise RenderError("a link may not run code")
        if len(text) * 4 > self._limit and len(encoded := text.encode()) > self._limit:
            if not lenient or self.name == "url":
                raise RenderError(f"the result is past its limit of {self._limit // KB} KB")
            return encoded[: self._limit].decode(errors="ignore")
        return text
