"""A message in each chat service's own format and limits. Its text stays text: no markup, and no mentions."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import blake2s
from html import escape
from typing import Any
from urllib.parse import quote

from msgspec.json import encode

from tidings.providers import html_text, overrides
from tidings.providers.contract import Message
from tidings.providers.text import Measure, cut, json_bytes, utf16_units

Payload = dict[str, Any]

# Discord's limit, and the lowest. A longer URL is left out, since a part of one is of no use.
_MAX_URL = 2048
_ZERO_WIDTH = "\u200b"
_URL_OR_MENTION = re.compile(r"(https?://[\w./?=&%#+:~-]+@?)|(?<!\w)@(?=\w)", re.ASCII)
_URL_OR_MARKDOWN = re.compile(
    r"(https?://[\w./?=&%#+:~,;!@-]*[\w/=])|[\\*_~`|\[\]<>]|^[ \t]*(?:[#-]|[0-9]{1,9}\.(?=\s))", re.MULTILINE
)
_SUPPRESS_NOTIFICATIONS = 1 << 12


@dataclass(frozen=True, slots=True)
class _Content:
    message: Message
    title: str
    body: str
    url: str
    image: str
    quiet: bool


def build(service: str, message: Message) -> Payload | None:
    """All but the chat or topic, which the address names. None if there is nothing to show."""
    title = " ".join((message.title or "").split())
    body = (message.body or html_text.extract(message.html or "")).strip()
    url, image = _web_url(message.url), _web_url(message.image)
    if not (title or body or url):
        body = image  # Each service wants some text.
    quiet = message.silent or message.priority == "low"
    changes = message.overrides.get(service)
    changes = changes if isinstance(changes, dict) else {}
    if not (title or body or url):
        return overrides.merge({}, changes) or None
    payload = _BUILDERS[service](_Content(message, title, body, url, image, quiet))
    if service == "telegram" and changes.keys() & {"text", "parse_mode"}:
        payload.pop("entities", None)  # They are offsets into our own plain text.
    return overrides.merge(payload, changes)


def _web_url(url: str | None) -> str:
    """Escaped so that nothing in it ends a link. A link into an app is empty: the services refuse those."""
    if not url or not url.lower().startswith(("http://", "https://")):
        return ""
    escaped = quote(url, safe="%/:?#[]@!$&'()*+,;=")
    return escaped if len(escaped) <= _MAX_URL else ""


def _fit(text: str, limit: int, defuse: Callable[[str], str], measure: Measure = utf16_units) -> str:
    """Cuts before it escapes, so that no escape is split."""
    return defuse(cut(text, limit, lambda start: measure(defuse(start))))


def _lines(*parts: str) -> str:
    return "\n".join(part for part in parts if part)


def _without_mentions(text: str) -> str:
    return _URL_OR_MENTION.sub(lambda found: found[1] or f"@{_ZERO_WIDTH}", text)


def _slack_text(text: str) -> str:
    return escape(_without_mentions(text), quote=False)


def _slack(content: _Content) -> Payload:
    def plain(text: str, limit: int) -> Payload:
        return {"type": "plain_text", "text": _fit(text, limit, _slack_text), "emoji": False}

    blocks: list[Payload] = []
    if content.title:
        blocks.append({"type": "header", "text": plain(content.title, 150)})
    if content.body:
        blocks.append({"type": "section", "text": plain(content.body, 3000)})
    if content.url and len(link := f"<{escape(content.url, quote=False)}>") <= 3000:
        blocks.append({"type": "section", "text": {"type": "mrkdwn", "text": link, "verbatim": True}})
    # With blocks, `text` is only what a notification shows.
    summary = _fit(_lines(content.title, content.body) or content.url, 3000, _slack_text)
    payload: Payload = {"text": summary, "mrkdwn": False, "blocks": blocks}
    if content.image:
        # An image block would have the whole message refused when Slack cannot fetch it.
        payload["attachments"] = [{"fallback": "Image", "image_url": content.image}]
    return payload


def _discord_text(text: str) -> str:
    def replace(found: re.Match[str]) -> str:
        # A backslash would become part of a link, so a link gets brackets, which end it.
        return f"<{found[1]}>" if found[1] else f"{found[0][:-1]}\\{found[0][-1]}"

    return _URL_OR_MARKDOWN.sub(replace, _without_mentions(text))


def _discord(content: _Content) -> Payload:
    title = content.title and f"**{_fit(content.title, 256, _discord_text)}**"
    embed: Payload = {"image": {"url": content.image}} if content.image else {}
    link = content.url and f"<{content.url}>"
    if len(link) > 500:  # It would crowd out the text.
        embed |= {"title": "Open", "url": content.url}
        link = ""
    body = _fit(content.body, 2000 - utf16_units(title + link) - len("\n\n"), _discord_text)
    payload: Payload = {"content": _lines(title, body, link), "allowed_mentions": {"parse": []}}
    if embed:
        payload["embeds"] = [embed]
    if content.quiet:
        payload["flags"] = _SUPPRESS_NOTIFICATIONS
    return payload


def _telegram(content: _Content) -> Payload:
    title = _fit(content.title, 1024, _without_mentions)
    room = 4096 - utf16_units(title + content.url) - len("\n\n")
    # With no `parse_mode` nothing is markup. The title is made bold by its position.
    payload: Payload = {"text": _lines(title, _fit(content.body, room, _without_mentions), content.url)}
    if title:
        payload["entities"] = [{"type": "bold", "offset": 0, "length": utf16_units(title)}]
    if content.image:
        # `sendPhoto` would allow a quarter of the text, and fail when the image cannot be fetched.
        payload["link_preview_options"] = {"url": content.image, "prefer_large_media": True}
    if content.quiet:
        payload["disable_notification"] = True
    return payload


def _teams_text(text: str) -> str:
    # A text run reads no Markdown. That leaves {{DATE(…)}}, {{TIME(…)}} and <at>.
    return re.sub(r"\{(?=\{)|<(?=/?at\b)", rf"\g<0>{_ZERO_WIDTH}", text, flags=re.IGNORECASE)


def _teams(content: _Content) -> Payload:
    def block(text: str, limit: int, **style: str) -> Payload:
        run = {"type": "TextRun", "text": _fit(text, limit, _teams_text, json_bytes), **style}
        return {"type": "RichTextBlock", "inlines": [run]}

    body = [block(content.title, 1024, weight="Bolder", size="Medium")] if content.title else []
    # A workflow answers 202 first, and only then drops a card of over 28 KB. So this stays well under.
    if text := content.body or ("" if content.title else content.url):
        body.append(block(text, 8000))
    if content.image:
        body.append({"type": "Image", "url": content.image, "altText": "Image"})
    card: Payload = {"type": "AdaptiveCard", "version": "1.4", "body": body, "msteams": {"width": "Full"}}
    if content.url:
        card["actions"] = [{"type": "Action.OpenUrl", "title": "Open", "url": content.url}]
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "attachments": [attachment]}


def _ntfy(content: _Content) -> Payload:
    message = content.message
    fields: Payload = {
        # With no message, ntfy would show the word "triggered".
        "title": content.body and cut(content.title, 1024, json_bytes),
        "priority": 1 if message.silent else {"low": 2, "high": 4}.get(message.priority, 3),
        # It opens links into apps too.
        "click": content.url or (message.url if json_bytes(message.url or "") <= _MAX_URL else None),
        "attach": content.image,
        "sequence_id": message.collapse_key and blake2s(message.collapse_key.encode()).hexdigest(),
    }
    payload = {key: value for key, value in fields.items() if value}
    # A message of 4,096 bytes becomes a file, and a request holds 8,192, the topic included.
    room = min(4095, 8000 - len(encode(payload)))
    return payload | {"message": cut(content.body or content.title or content.url, room, json_bytes)}


_BUILDERS = {"slack": _slack, "discord": _discord, "telegram": _telegram, "teams": _teams, "ntfy": _ntfy}
