"""Fits a message into the 4096 bytes that APNs takes."""

from typing import Any

from msgspec.json import encode

from tidings.providers.contract import Message

MAX_BYTES = 4096
# Text gives way to `url` and `data` only down to this, which is about what a lock screen shows.
_TEXT_KEPT_BYTES = 256
_ELLIPSIS = "…"


def is_visible(message: Message) -> bool:
    return bool(message.title or message.body)


def opening(message: Message, delivery_length: int) -> bytes:
    """The payload up to the value of `delivery`. That value and `"}` complete it."""
    room = MAX_BYTES - len(',"delivery":""') - delivery_length
    text = {key: value for key, value in (("title", message.title), ("body", message.body)) if value}
    alert = {key: _cut(value, _TEXT_KEPT_BYTES) for key, value in text.items()}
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
        alert[key] = _cut(value, _size(alert[key]) + room - len(encode(payload)))
    return encode(payload)[:-1] + b',"delivery":"'


def _size(text: str) -> int:
    return len(encode(text)) - len('""')


def _cut(text: str, limit: int) -> str:
    """The longest start of `text` that takes at most `limit` bytes in JSON, marked if it is not all."""
    if _size(text) <= limit:
        return text
    fits, too_long = 0, min(len(text), limit)
    while too_long - fits > 1:
        middle = (fits + too_long) // 2
        if _size(text[:middle] + _ELLIPSIS) <= limit:
            fits = middle
        else:
            too_long = middle
    return text[:fits] + _ELLIPSIS
