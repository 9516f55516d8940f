"""One version of a template, compiled and ready to render from any thread."""

from typing import Any

from minijinja import safe

from tidings.deliveries.models import Text
from tidings.errors import Invalid
from tidings.inputs import KB
from tidings.templates import contexts, formats, markup, trial
from tidings.templates.definition import Definition, choose, sources
from tidings.templates.engine import Engine
from tidings.templates.failures import RenderError
from tidings.templates.fields import Context, Field, Shared
from tidings.templates.values import Audience

# The fields that are rendered for one channel, locale and zone.
_Plan = list[tuple[Field, Audience]]

_ENGINE_BYTES = 50 * KB
_MAX_PLANS = 5000


class Template:
    def __init__(self, name: str, definition: Definition, layout: str | None, version: int = 0) -> None:
        """Raises `Invalid` for a flaw in a source."""
        self.name = name
        self.version = version
        self.channels = definition.channels
        self.expose = tuple(definition.expose)
        self.category = definition.category
        self.sender = definition.sender
        self.reply_to = definition.reply_to
        self.via = definition.via

        engine = Engine()
        self._language = definition.locale
        self._fields = {
            source: Field(engine, source.field, source.path, source.text, source.locale or self._language)
            for source in sources(definition)
        }
        self._layout = None if layout is None else Field(engine, "html", "layout", layout, None)
        self._plans: dict[tuple[str, str | None, str | None], _Plan] = {}
        self._shared = Shared({})

        self.uses = frozenset().union(*map(_uses, filter(None, [*self._fields.values(), self._layout])))
        # Roughly the memory that it takes.
        self.size = _ENGINE_BYTES + 8 * (sum(len(source.text) for source in self._fields) + len(layout or ""))

    def render(
        self,
        channel: str,
        locale: str | None,
        timezone: str | None,
        context: Context,
        *,
        lenient: bool = False,
    ) -> Text:
        """Raises `RenderError`, unless `lenient`.

        Calls in a row with the same `data` object share work, so it must not change between them.
        """
        plan = self._plans.get((channel, locale, timezone)) or self._plan(channel, locale, timezone)
        shared = self._shared
        if shared.data is not context.get("data") or shared.actor != context.get("actor"):
            shared = self._shared = Shared(context)
        texts: dict[str, str | None] = {}
        for field, audience in plan:
            try:
                texts[field.name] = field.render(audience, shared, context) or None
            except RenderError as error:
                if not lenient:
                    raise _blame(field, error) from None
                texts[field.name] = self._salvage(field, audience, shared, context)
        if not (texts.get("title") or texts.get("body") or texts.get("html")):
            if not lenient:
                raise RenderError(f"there is no title or body for {channel}")
            texts["title"] = self.name
        if channel == "email" and self._layout and plan:
            texts["html"] = self._lay_out(self._layout, plan, texts, shared, context, lenient)
        return Text(**texts)

    def check(self, data: dict[str, Any] | None, channels: list[str], actor: dict[str, Any] | None) -> None:
        """Raises `Invalid` for what would fail in the default language, whoever the reader is."""
        fields: dict[Field, Audience] = {}
        for channel in channels:
            if not self.covers(channel):
                raise Invalid(
                    f"Template {self.name!r} has no title or body for {channel}. Name other `channels`."
                )
            fields.update(self._plan(channel, None, None))
        context = contexts.sample(contexts.SAMPLE_USER, data, actor)
        for field, audience in fields.items():
            if error := trial.certain_failure(field, audience, context):
                raise Invalid(
                    f"Template {self.name!r}, {_blame(field, error).reason}.{trial.advice(error.missing)}"
                )

    def covers(self, channel: str) -> bool:
        return any(field.name != "url" for field, _ in self._plan(channel, None, None))

    def _plan(self, channel: str, locale: str | None, timezone: str | None) -> _Plan:
        if (plan := self._plans.get((channel, locale, timezone))) is None:
            fields = [self._fields[source] for source in choose(self._fields, channel, locale).values()]
            plan = [(field, Audience(locale or self._language, timezone, field.language)) for field in fields]
            if len(self._plans) < _MAX_PLANS:
                self._plans[channel, locale, timezone] = plan
        return plan

    def _salvage(self, field: Field, audience: Audience, shared: Shared, context: Context) -> str | None:
        try:
            return field.render(audience, shared, context, lenient=True) or None
        except RenderError:
            return self.name if field.name == "title" else None

    def _lay_out(
        self,
        layout: Field,
        plan: _Plan,
        texts: dict[str, str | None],
        shared: Shared,
        context: Context,
        lenient: bool,
    ) -> str | None:
        html = texts.get("html")
        if html and markup.is_document(html):
            return html
        audience = next((audience for field, audience in plan if field.name in ("html", "body")), plan[0][1])
        content = html or markup.from_text(texts.get("body") or texts.get("title") or "", texts.get("url"))
        extra = {
            "content": safe(content),
            "title": texts.get("title") or "",
            "url": texts.get("url") or "",
            "locale": audience.language or "",
            "direction": formats.direction(audience.language),
        }
        try:
            return layout.render(audience, shared, context, lenient, extra)
        except RenderError as error:
            if lenient:
                return html
            raise _blame(layout, error) from None


def _blame(field: Field, error: RenderError) -> RenderError:
    return RenderError(f"`{field.path}`: {error.reason}", missing=error.missing)


def _uses(field: Field) -> set[str]:
    uses = field.reads.keys() & {"user", "actor", "items", "count", "unsubscribe_url"}
    uses |= {"user" if blank.key else "unsubscribe_url" for blank in field.blanks}
    if field.reads_data_of("user"):
        uses.add("user.data")
    # Outside a digest, the one item's actor is the send's.
    if "items" in uses:
        uses.add("actor")
    return uses
