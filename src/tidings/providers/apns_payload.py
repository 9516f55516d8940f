"""Fits a message into the 4096 bytes that APNs takes."""

from typing import Any

from msgspec.json import encode

from tidings.providers import overrides
from tidings.providers.contract import Message
from tidings.providers.text import cut, json_bytes

MAX_BYTES = 4096
# Text gives way to `url`, `image` and `data` only down to this, which is about what a lock screen shows.
_TEXT_KEPT_BYTES = 256
_CLOSING = b'"}'


def is_visible(message: Message) -> bool:
    aps = overrides.merge({"aps": _aps(message)}, message.overrides).get("aps")
    return isinstance(aps, dict) and not aps.keys().isdisjoint(("alert", "badge", "sound"))


def opening(message: Message, delivery_length: int) -> bytes:
    """The payload up to the value of `delivery`. That value and `"}` complete it.

    It is too long only if `sound` and `overrides`, which are never cut, leave no room.
    """
    room = MAX_BYTES - delivery_length - len(_CLOSING)

    def encoded(payload: dict[str, Any]) -> bytes:
        merged = overrides.merge(payload, message.overrides)
        merged.pop("delivery", None)
        return encode(merged | {"delivery": ""}).removesuffix(_CLOSING)

    aps = _aps(message)
    alert = aps.get("alert", {})
    text = dict(alert)
    alert |= {key: cut(value, _TEXT_KEPT_BYTES, json_bytes) for key, value in text.items()}
    payload: dict[str, Any] = {"aps": aps, "id": str(message.id), "url": message.url, "data": message.data}
    # Each goes in whole or not at all, the most useful first.
    image = message.image if alert else None
    wholes = {"url": message.url, "data": message.data, "image": image}
    wholes = {key: value for key, value in wholes.items() if value}
    for key in wholes:
        payload |= {key: None, f"{key}_omitted": True}
    for key, value in wholes.items():
        fuller = payload | {key: value}
        del fuller[f"{key}_omitted"]
        if len(encoded(fuller)) <= max(room, len(encoded(payload))):
            payload = fuller
    for key, value in text.items():
        alert[key] = cut(value, json_bytes(alert[key]) + room - len(encoded(payload)), json_bytes)
    return encoded(payload)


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
