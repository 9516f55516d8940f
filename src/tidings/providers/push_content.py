"""What push services have in common: which parts of a message give way when it is too large."""

from collections.abc import Callable
from hashlib import blake2s
from typing import Any

import msgspec

from tidings.providers.contract import Message
from tidings.providers.text import cut, json_bytes

# Text gives way to the rest only down to this, which is about what a lock screen shows.
_TEXT_KEPT_BYTES = 256
_LONGEST_TTL = 28 * 24 * 60 * 60
_COLLAPSE_ID_BYTES = 64


class Content(msgspec.Struct):
    text: dict[str, str]  # `title` and `body`, where there are any. Empty for a silent push.
    carried: dict[str, Any]  # `id`, `url`, `data` and any `image`. One left out is None, beside a flag.

    def for_the_app(self) -> dict[str, Any]:
        """Without the image, for services that have a field of their own for it."""
        return {key: value for key, value in self.carried.items() if key != "image"}


def is_visible(message: Message) -> bool:
    return not message.silent and bool(
        message.title or message.body or message.sound or message.badge is not None
    )


def is_urgent(message: Message) -> bool:
    return is_visible(message) and message.priority != "low"


def seconds_left(message: Message, now: float) -> int:
    # Apple takes no 0, and FCM and OneSignal nothing beyond four weeks.
    return int(max(1, min(message.expires_at - now, _LONGEST_TTL)))


def collapse_id(key: str) -> str:
    """The key itself where it can stand in APNs's header, and its hash otherwise."""
    if len(key) <= _COLLAPSE_ID_BYTES and key.isascii() and key.isprintable() and key == key.strip():
        return key
    return blake2s(key.encode()).hexdigest()


def fit(message: Message, build: Callable[[Content], tuple[bytes, int]]) -> bytes:
    """The fullest payload that fits. `build` returns one, and its bytes to spare, which may be negative."""
    text = {
        key: value
        for key, value in (("title", message.title), ("body", message.body))
        if value and not message.silent
    }
    content = Content(text, {"id": str(message.id), "url": message.url, "data": message.data})
    if text and message.image:
        content.carried["image"] = message.image
    payload, spare = build(content)
    if spare >= 0:
        return payload

    content.text = {key: cut(value, _TEXT_KEPT_BYTES, json_bytes) for key, value in text.items()}
    # Each goes in whole or not at all, the most useful first.
    wholes = [key for key in ("url", "data", "image") if content.carried.get(key)]
    for key in wholes:
        content.carried |= {key: None, f"{key}_omitted": True}
    for key in wholes:
        without = content.carried
        content.carried = without | {key: getattr(message, key)}
        del content.carried[f"{key}_omitted"]
        if build(content)[1] < 0:
            content.carried = without
    for key, value in text.items():
        content.text[key] = cut(value, json_bytes(content.text[key]) + build(content)[1], json_bytes)
    return build(content)[0]
