"""Builds OneSignal's request for one subscription."""

import re
from functools import partial
from typing import Any

from msgspec.json import encode
from msgspec.structs import replace

from tidings.providers import push_content
from tidings.providers.contract import Message
from tidings.providers.overrides import merge
from tidings.providers.push_content import Content

MAX_DATA_BYTES = 2048
# OneSignal adds keys of its own, then hands the push to services that take 4096 bytes.
MAX_BYTES = 3500
# There is a request for each device, so an override that named a segment would reach it that many times.
_TARGETING = re.compile(r"(?:in|ex)cluded?_.*|filters|tags|target_channel|app_id|idempotency_key|external_id")
# OneSignal runs text and URLs as Liquid templates.
_LIQUID = re.compile(r"\{(?=[{%])")


def opening(message: Message, app_id: str, delivery_length: int, now: int) -> bytes:
    """The request up to the value of `data.delivery`. That value, `"},`, the target and `}` complete it."""
    inert = replace(message, title=_inert_text(message.title), body=_inert_text(message.body))
    return push_content.fit(inert, partial(_build, message, app_id, delivery_length, now))


def _build(
    message: Message, app_id: str, delivery_length: int, now: int, content: Content
) -> tuple[bytes, int]:
    fields: dict[str, Any] = {
        "ttl": push_content.seconds_left(message, now),
        "priority": 10 if push_content.is_urgent(message) else 5,
        "data": content.for_the_app(),
    }
    if message.collapse_key:
        fields["collapse_id"] = fields["web_push_topic"] = push_content.collapse_id(message.collapse_key)
    fields |= _shown(message, content) if content.text else {"content_available": True}
    if message.badge is not None and not message.silent:
        fields |= {"ios_badgeType": "SetTo", "ios_badgeCount": message.badge}
    fields = {
        key: value for key, value in merge(fields, message.overrides).items() if not _TARGETING.fullmatch(key)
    }
    given = fields.pop("data", None)
    kept = given.items() if isinstance(given, dict) else ()
    data = {key: value for key, value in kept if key != "delivery"} | {"delivery": ""}
    payload = encode(fields | {"app_id": app_id, "data": data})[: -len('"}}')]
    data_spare = MAX_DATA_BYTES - delivery_length - len(encode(data))
    return payload, data_spare if data_spare < 0 else MAX_BYTES - delivery_length - len(payload)


def _shown(message: Message, content: Content) -> dict[str, Any]:
    # `contents` is required, so a title on its own goes there.
    *title, body = content.text.values()
    fields: dict[str, Any] = {"contents": {"en": body}}
    if title:
        fields["headings"] = {"en": title[0]}
    if url := content.carried["url"]:
        fields["url"] = _inert_url(url)
    if image := content.carried.get("image"):
        image = _inert_url(image)
        fields |= {"big_picture": image, "chrome_web_image": image, "ios_attachments": {"image": image}}
    if message.sound:
        fields |= {"ios_sound": message.sound, "android_sound": message.sound.partition(".")[0]}
    return fields


def _inert_text(text: str | None) -> str | None:
    return text and _LIQUID.sub("{\N{WORD JOINER}", text)  # Which is invisible.


def _inert_url(url: str) -> str:
    return url.replace("{", "%7B")
