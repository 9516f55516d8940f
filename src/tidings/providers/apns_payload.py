"""Fits a message into the 4096 bytes that APNs takes."""

from typing import Any

from msgspec.json import encode

from tidings.providers.contract import Message
from tidings.providers.text import cut, json_bytes

MAX_BYTES = 4096
# Text gives way to `url` and `data` only down to this, which is about what a lock screen shows.
_TEXT_KEPT_BYTES = 256


def is_visible(message: Message) -> bool:
    return bool(message.title or message.body)


def opening(message: Message, delivery_length: int) -> bytes:
    """The payload up to the value of `delivery`. That value and `"}` complete it."""
    room = MAX_BYTES - len(',"delivery":""') - delivery_length
    text = {key: value for key, value in (("title", message.title), ("body", message.body)) if value}
    alert = {key: cut(value, _TEXT_KEPT_BYTES, json_bytes) for key, value in text.items()}
    payload: dict[str, Any] = {
        "aps": {"alert": alert} if alert else {"content-available": 1},
        "id": str(message.id),
        "url": message.url,
        "data": None,
        "data_omitted": True,
    }
    if len(encode(payload)) > room:
        payload |= {"url": None, "url_omitted": True}
    with_data = payload | {"data": message.data}
    del with_data["data_omitted"]
    if not message.data or len(encode(with_data)) <= room:
        payload = with_data
    for key, value in text.items():
        alert[key] = cut(value, json_bytes(alert[key]) + room - len(encode(payload)), json_bytes)
    return encode(payload)[:-1] + b',"delivery":"'
