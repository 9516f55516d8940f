"""Fits a message into the 4096 bytes that APNs takes."""

from typing import Any

from msgspec.json import encode

from tidings.providers import overrides, push_content
from tidings.providers.contract import Message

MAX_BYTES = 4096
_CLOSING = b'"}'
ROOM = MAX_BYTES - len(_CLOSING)


def is_visible(message: Message) -> bool:
    aps = overrides.merge({"aps": _aps(message)}, message.overrides).get("aps")
    return isinstance(aps, dict) and not aps.keys().isdisjoint(("alert", "badge", "sound"))


def opening(message: Message, delivery_length: int) -> bytes:
    """The payload up to the value of `delivery`. That value and `"}` complete it.

    It is too long only if `sound` and `overrides`, which are never cut, leave no room.
    """
    room = ROOM - delivery_length

    def build(content: push_content.Content) -> tuple[bytes, int]:
        aps = _aps(message) | ({"alert": content.text} if content.text else {})
        merged = overrides.merge({"aps": aps} | content.carried, message.overrides)
        merged.pop("delivery", None)
        payload = encode(merged | {"delivery": ""}).removesuffix(_CLOSING)
        return payload, room - len(payload)

    return push_content.fit(message, build)


def _aps(message: Message) -> dict[str, Any]:
    alert = {key: value for key, value in (("title", message.title), ("body", message.body)) if value}
    shown = {
        "alert": alert or None,
        "badge": message.badge,
        "sound": message.sound,
        # It wakes the app's service extension, which fetches the image.
        "mutable-content": 1 if alert and message.image else None,
    }
    aps = {key: value for key, value in shown.items() if value is not None}
    return aps if aps and not message.silent else {"content-available": 1}
