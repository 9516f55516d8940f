"""Checks a send against this install, and settles what it left open. Nothing here touches the database."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tidings import clock
from tidings.audience import chat_addresses, directory
from tidings.audience.models import Edge, NewDevice, UserRecord
from tidings.audience.topics import Topic, TopicSettings
from tidings.deliveries.models import Content, Gathering, Plan, Style
from tidings.deliveries.status import Channel
from tidings.errors import Invalid
from tidings.inputs import KB
from tidings.pipeline.core import Core
from tidings.pipeline.requests import Digest, Escalation, Send
from tidings.providers import html_text, registry, text
from tidings.templates.template import Template

_DEFAULT_CHANNELS = (Channel.inbox, Channel.push, Channel.webhook, Channel.chat)
_CHANNELS = dict(Channel.__members__)
_EMAIL = Channel.email
_POST_TTL = 3600 * clock.SECOND
_CRITICAL_TTL = 900 * clock.SECOND


class Presets(NamedTuple):
    """What a send takes from what is stored."""

    topics: Sequence[TopicSettings] = ()
    template: Template | None = None
    digest_template: Template | None = None


NO_PRESETS = Presets()


def template_names(send: Send, topics: Sequence[TopicSettings]) -> dict[str, str | None]:
    """By field. Words of the send's own take the place of its topics' template."""
    has_words = send.title or send.body or send.html
    own = send.template or (None if has_words else _agreed(topics, "template"))
    return {"template": own, "digest.template": send.digest.template if send.digest else None}


def presets(
    topics: Sequence[TopicSettings], names: dict[str, str | None], found: list[Template | None]
) -> Presets:
    for (field, name), template in zip(names.items(), found, strict=True):
        if name and template is None:
            raise Invalid(f"`{field}`: there is no template {name!r}. Save it with PUT /v1/templates/NAME.")
    return Presets(topics, *found)


def content(send: Send, made: Plan, template: Template | None) -> Content:
    body, data, category = send.body, send.data, send.category
    if send.html and not (send.title or body) and made.channels != (Channel.email,):
        # Or the other channels would show nothing.
        body = text.cut(html_text.extract(send.html), 64 * KB, text.utf8_bytes)
    if template:
        data = {key: value for key, value in (data or {}).items() if key in template.expose} or None
        category = category or template.category
    actor = None if send.actor is None else str(send.actor)
    topics = tuple(map(str, send.to.topics)) if send.to.topics else ()
    return Content(send.title, body, send.url, data, topics, actor, category)


def plan(core: Core, app: int, send: Send, given: Presets, post: str | None) -> Plan:
    defaults, template = given.topics, given.template
    if not (send.title or send.body or send.html or send.data or template or send.badge is not None):
        raise Invalid("There is nothing to send. Give a `title`, `body`, `html`, `data` or `template`.")
    made = Plan(clock.now(), _DEFAULT_CHANNELS, weight=send.weight, html=send.html, post=post)
    if names := send.channels or ((defaults or template) and _preset(given, "channels")):
        made.channels, made.named = tuple(sorted({_CHANNELS[name] for name in names})), True
    if send.to.addresses:
        _address(made, send)
    if send.critical:
        if Channel.inbox in made.channels or not (made.named or made.addresses):
            raise Invalid("`channels`: a critical send must name them, and the inbox cannot be among them.")
        made.critical = True
    if send.escalate:
        _escalate(made, send.escalate if isinstance(send.escalate, list) else [send.escalate])
    if (
        send.collapse_key
        or send.badge is not None
        or send.sound
        or send.image
        or send.silent
        or send.overrides
    ):
        made.style = Style(send.collapse_key, send.badge, send.sound, send.image, send.silent, send.overrides)
        if send.overrides:
            _check_overrides(core, app, send.overrides)
    if send.attachments:
        if _EMAIL not in made.channels:
            raise Invalid("`attachments` go by email only. Name it in `channels`.")
        made.has_files = True
    if send.ttl is not None:
        made.ttl, made.ttl_given = max(round(send.ttl * clock.SECOND), 1), True
    elif send.critical:
        made.ttl, made.ttl_given = _CRITICAL_TTL, True
    elif post:
        made.ttl = _POST_TTL
    if send.send_at is not None and clock.from_datetime(send.send_at) > made.created_at:
        made.send_at = clock.from_datetime(send.send_at)
    if via := send.via or ((defaults or template) and _preset(given, "via")):
        made.via = check_via(core, app, via)
    if _EMAIL in made.channels:
        made.sender = send.sender or _preset(given, "sender")
        made.reply_to = send.reply_to or _preset(given, "reply_to")
        if defaults and not core.settings.public_url:
            raise Invalid(
                "`channels`: email to a topic must carry an unsubscribe link. Set TIDINGS_PUBLIC_URL to the "
                "address at which recipients reach this server."
            )
    if template:
        made.template, made.variables = template.version, send.data
        actor: dict[str, Any] | None = (
            None if send.actor is None else {"id": str(send.actor), "name": None, "data": {}}
        )
        template.check(send.data, [channel.name for channel in made.channels], actor)
    if send.digest and not send.critical:
        _gather(made, send.digest, given.digest_template)
    if send.track_links and not send.critical:
        if not core.tracker.base_url:
            raise Invalid(
                "`track_links` needs an address for the links. Set TIDINGS_PUBLIC_URL to the one at which "
                "recipients reach this server."
            )
        made.track_links = True
    return made


def warnings(
    core: Core, app: int, content: Content, made: Plan, topics: list[Topic | None], audience: int
) -> list[str]:
    found = []
    for key, topic in zip(content.topics, topics, strict=True):
        if topic is None and not made.post:
            found.append(f"The topic {key!r} is unknown, so it has no subscribers. Check its spelling.")
    for channel in made.channels:
        if channel is Channel.inbox or not (made.named or made.addresses or made.delays or audience > 1):
            continue
        providers = core.routes.on_channel(app, channel)
        if not providers and (made.named or made.addresses or made.delay(channel)):
            found.append(f"No provider is set up for {channel.name}, so those deliveries will be suppressed.")
        waits_for_free = channel is Channel.email and not made.ttl_given
        # Web Push is there unasked and has no rate, which would hide the others'.
        providers = [p for p in providers if p.app is not None or p.rate]
        if providers and not waits_for_free and all(provider.rate for provider in providers):
            fanout = core.settings.fanout
            at_once = min(audience, fanout.shard_size) if audience > fanout.campaign_above else audience
            seconds = at_once / sum(provider.rate or 0 for provider in providers)
            if seconds * clock.SECOND > made.ttl:
                found.append(
                    f"At its provider's `rate`, {channel.name} may need {seconds:,.0f} s for {at_once:,} "
                    f"recipients, and `ttl` is {made.ttl / clock.SECOND:,.0f} s. The rest would expire."
                )
    return found


def check_via(core: Core, app: int, via: Mapping[Any, str]) -> dict[str, str]:
    for channel, name in via.items():
        known = [provider.name for provider in core.routes.on_channel(app, _CHANNELS[channel])]
        if name not in known:
            raise Invalid(
                f"`via.{channel}`: this app has no such provider. It has: {', '.join(known) or 'none'}."
            )
    return dict(via)


def check_device(core: Core, app: int, device: NewDevice, path: str = "") -> None:
    if field := device.url_field:
        core.guard.check_url(f"{path}{field}", device.address)
    if device.provider is not None:
        known = [p.name for p in core.routes.of_app(app) if p.provider.platform == device.platform]
        if device.provider not in known:
            raise Invalid(
                f"`{path}provider`: this app has no such provider for {device.platform}. "
                f"It has: {', '.join(known) or 'none'}."
            )


def check_record(core: Core, app: int, record: UserRecord, path: str = "") -> None:
    for index, device in enumerate(record.devices):
        check_device(core, app, device, f"{path}devices[{index}].")
    for topic in record.topics:
        directory.check_not_self(str(record.id), str(topic.topic if isinstance(topic, Edge) else topic))


def _address(made: Plan, send: Send) -> None:
    given = [address.email or address.phone or "" for address in send.to.addresses]
    made.addresses = tuple({address.lower(): address for address in given}.values())
    made.users = tuple(range(-len(made.addresses), 0))
    if not made.named:
        made.channels = tuple(sorted({Channel.email if "@" in address else Channel.sms for address in given}))
    elif not set(made.channels) <= {Channel.email, Channel.sms}:
        raise Invalid(
            "`channels`: `to.addresses` are reached by email or sms only. Use `to.users` for the rest."
        )


def _escalate(made: Plan, steps: list[Escalation]) -> None:
    made.delays = {}
    for step in steps:
        for name in step.channels:
            channel = _CHANNELS[name]
            if channel in made.delays or (channel in made.channels and (made.named or made.addresses)):
                raise Invalid(
                    f"`escalate`: {name} is used twice. A user gets a notification once on each channel."
                )
            made.delays[channel] = max(round(step.after * clock.SECOND), 1)
    if made.addresses and not made.delays.keys() <= {Channel.email, Channel.sms}:
        raise Invalid("`escalate`: `to.addresses` are reached by email or sms only.")
    made.channels = tuple(sorted({*made.channels, *map(Channel, made.delays)}))


def _gather(made: Plan, digest: Digest, template: Template | None) -> None:
    if made.addresses:
        raise Invalid("`digest` gathers what one user gets. Name `to.users`, and not `to.addresses`.")
    chosen = {_CHANNELS[name] for name in digest.channels or _CHANNELS} - {Channel.inbox}
    if made.has_files and _EMAIL in chosen:
        raise Invalid("`attachments` cannot go in a digest. Leave email out of `digest.channels`.")
    window = None if digest.window is None else max(round(digest.window * clock.SECOND), 1)
    made.digest = Gathering(
        digest.key, tuple(sorted(chosen)), window, digest.at, template.version if template else None
    )


def _check_overrides(core: Core, app: int, overrides: Mapping[str, Mapping[str, object]]) -> None:
    types = {kind: kind for kind in registry.TYPES} | {p.name: p.type for p in core.routes.of_app(app)}
    for name, fields in overrides.items():
        if name not in types:
            raise Invalid(
                f"`overrides.{name}` is no provider's type or name. Known: {', '.join(sorted(types))}."
            )
        if types[name] == "smtp":
            from tidings.providers import mime  # An install without mail never loads it.

            try:
                mime.extra_headers(fields)
            except ValueError as error:
                raise Invalid(f"{error}.".replace("`overrides`", f"`overrides.{name}`", 1)) from None
        elif types[name] == "chat":
            services = chat_addresses.SERVICES
            if not all(key in services and isinstance(value, dict) for key, value in fields.items()):
                raise Invalid(f"`overrides.{name}` holds an object for any of: {', '.join(services)}.")


def _preset(given: Presets, setting: str) -> Any:
    return (given.template and getattr(given.template, setting)) or _agreed(given.topics, setting)


def _agreed(defaults: Sequence[TopicSettings], setting: str) -> Any:
    values = [value for settings in defaults if (value := getattr(settings, setting)) is not None]
    if any(value != values[0] for value in values):
        field = "from" if setting == "sender" else setting
        raise Invalid(
            f"`{field}`: these topics have different defaults for it, so the send must give its own."
        )
    return values[0] if values else None
