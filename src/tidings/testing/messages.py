"""What arrived, in one shape for every channel."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from html import unescape
from typing import Any
from urllib.parse import parse_qs, urlsplit

from tidings import simulator

# A sentence's own punctuation is no part of a URL at its end.
_URL = re.compile(r"""https?://[^\s<>"']*[^\s<>"'.,;:!?)]""")


@dataclass(frozen=True)
class Message:
    """The text is as the service got it, so it may be cut or escaped. SMS and chat have only a `body`."""

    channel: str
    service: str
    title: str | None = None
    body: str | None = None
    html: str | None = field(default=None, repr=False)
    user: str | None = None
    address: str | None = None  # For email and SMS.
    delivery: str | None = field(default=None, repr=False)
    # The send's own, except in chat, whose messages name no delivery.
    notification: str | None = None
    category: str | None = None
    url: str | None = None
    data: dict[str, Any] = field(default_factory=dict)
    attachments: dict[str, bytes] = field(default_factory=dict, repr=False)
    # The simulator's record.
    raw: Any = field(default=None, repr=False, compare=False)

    @property
    def text(self) -> str:
        return "\n".join(filter(None, (self.title, self.body, self.html)))

    @property
    def links(self) -> list[str]:
        """Each URL in its text once, as the recipient would open it."""
        parts = (self.title, self.body, unescape(self.html or ""))
        return list(dict.fromkeys(_URL.findall("\n".join(filter(None, parts)))))


def read(service: str, arrival: Any) -> Message:
    return Message(**{"service": service, "raw": arrival} | _READERS[service](arrival))


def _at(payload: Any, *path: str | int) -> Any:
    """None for what is not there: `overrides` may have given the payload any shape."""
    try:
        for step in path:
            payload = payload[step]
    except (LookupError, TypeError):
        return None
    return payload


def _push(text: Any, carried: Any) -> dict[str, Any]:
    words = {name: _at(text, name) for name in ("title", "body")}
    return {"channel": "push", **words, "url": _at(carried, "url"), "delivery": _at(carried, "delivery")}


def _onesignal(push: simulator.OneSignalPush) -> dict[str, Any]:
    heading, contents = (_at(push.payload, key, "en") for key in ("headings", "contents"))
    return _push({"title": heading, "body": contents}, _at(push.payload, "data"))


def _mail(mail: simulator.Mail) -> dict[str, Any]:
    files = {
        part.get_filename(): part.get_payload(decode=True)
        for part in mail.message.walk()
        if part.is_attachment()
    }
    return {
        "channel": "email",
        "address": mail.recipient,
        "title": str(mail.message.get("Subject", "")) or None,
        "body": mail.text and mail.text.rstrip("\n"),
        "html": mail.html,
        "attachments": files,
        "delivery": str(mail.message["X-Tidings-Delivery"]),
    }


def _sms(sms: simulator.Sms) -> dict[str, Any]:
    callback = parse_qs(urlsplit(sms.fields.get("StatusCallback", "")).query)
    return {"channel": "sms", "address": sms.to, "body": sms.text, "delivery": _at(callback, "delivery", 0)}


def _webhook(call: simulator.Call) -> dict[str, Any]:
    data = _at(call.payload, "data")
    return _push(data, data) | {"channel": "webhook", "delivery": call.id}


def _chat(post: simulator.Post) -> dict[str, Any]:
    card = _at(post.payload, "attachments", 0, "content", "body") or []
    lines = [post.payload.get(key) for key in ("title", "message", "text", "content")]
    lines += [_at(block, "inlines", 0, "text") for block in card]
    return {"channel": "chat", "service": post.service, "body": "\n".join(map(str, filter(None, lines)))}


_READERS: dict[str, Callable[[Any], dict[str, Any]]] = {
    "apns": lambda push: _push(_at(push.payload, "aps", "alert"), push.payload),
    "fcm": lambda push: _push(_at(push.message, "notification"), _at(push.message, "data")),
    "webpush": lambda push: _push(push.payload, push.payload),
    "onesignal": _onesignal,
    "smtp": _mail,
    "twilio": _sms,
    "webhook": _webhook,
    "chat": _chat,
}
