"""One version of a template, ready to render."""

from typing import Any

import minijinja

from tidings.deliveries.models import Text
from tidings.errors import Invalid
from tidings.templates.definition import Definition, choose, sources
from tidings.templates.failures import RenderError


class Template:
    def __init__(self, name: str, definition: Definition, layout: str | None, version: int = 0) -> None:
        self.name = name
        self.version = version
        self.channels = definition.channels
        self.expose = tuple(definition.expose)
        self.category = definition.category
        self.sender = definition.sender
        self.reply_to = definition.reply_to
        self.via = definition.via
        self.uses = frozenset({"user", "user.data", "actor", "items", "unsubscribe_url"})
        self._sources = list(sources(definition))
        self.size = sum(len(source.text) for source in self._sources)
        self._engine = minijinja.Environment(
            templates={source.path: source.text for source in self._sources},
            fuel=100_000,
            undefined_behavior="strict",
            auto_escape_callback=lambda path: path.endswith("html"),
        )

    def check(self, data: dict[str, Any] | None, channels: list[str], actor: dict[str, Any] | None) -> None:
        """Raises `Invalid` for a variable that is known to be missing."""
        for channel in channels:
            try:
                self.render(channel, None, None, {"data": data or {}, "actor": actor})
            except RenderError as error:
                if "`data." in error.reason:
                    raise Invalid(error.reason) from None

    def render(
        self,
        channel: str,
        locale: str | None,
        timezone: str | None,
        context: dict[str, Any],
        *,
        lenient: bool = False,
    ) -> Text:
        chosen = choose(self._sources, channel, locale)
        try:
            return Text(**{f: self._engine.render_template(s.path, **context) for f, s in chosen.items()})
        except minijinja.TemplateError as error:
            if lenient:
                return Text(self.name)
            raise RenderError(error.message) from None
