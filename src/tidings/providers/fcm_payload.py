"""Builds FCM's message, for whichever of Android, iOS and the web the token belongs to."""

from functools import partial
from typing import Any

from msgspec.json import encode

from tidings.providers import push_content
from tidings.providers.contract import Message
from tidings.providers.overrides import merge
from tidings.providers.push_content import Content

# FCM counts only what reaches the device, after adding keys of its own. Counting the whole message, with
# its options for all three platforms, leaves room for those.
MAX_BYTES = 4096
_TARGETS = ("token", "fid", "topic", "condition")


def opening(message: Message, delivery_length: int, now: int) -> bytes:
    """The request up to the value of `data.delivery`. That value, `"},`, the target and `}}` complete it."""
    ttl = push_content.seconds_left(message, now)
    return push_content.fit(message, partial(_build, message, MAX_BYTES - delivery_length, now, ttl))


def _build(message: Message, room: int, now: int, ttl: int, content: Content) -> tuple[bytes, int]:
    urgent = push_content.is_urgent(message)
    fields: dict[str, Any] = {
        "android": {"ttl": f"{ttl}s", "priority": "high" if urgent else "normal"},
        "apns": {"headers": {"apns-priority": "10" if urgent else "5", "apns-expiration": str(now + ttl)}},
        "webpush": {"headers": {"TTL": str(ttl), "Urgency": "high" if urgent else "normal"}},
        "data": content.for_the_app(),
    }
    if content.text:
        fields["notification"] = content.text
    fields = merge(fields, _options(message, content))
    if message.overrides:
        fields = merge(fields, message.overrides)
        for target in _TARGETS:
            fields.pop(target, None)
    data = fields.pop("data", None)
    fields["data"] = _strings(data if isinstance(data, dict) else {}) | {"delivery": ""}
    payload = b'{"message":' + encode(fields)[: -len('"}}')]
    return payload, room - len(payload)


def _options(message: Message, content: Content) -> dict[str, Any]:
    android: dict[str, Any] = {}
    shown: dict[str, Any] = {}  # Android shows a notification as soon as this has a key.
    aps: dict[str, Any] = {}
    headers: dict[str, str] = {}
    options: dict[str, Any] = {}
    if message.collapse_key:
        android["collapse_key"] = headers["apns-collapse-id"] = push_content.collapse_id(message.collapse_key)
    if not push_content.is_visible(message):
        headers["apns-push-type"] = "background"
        aps["content-available"] = 1
    else:
        if message.collapse_key and content.text:
            # `collapse_key` replaces only what is still waiting; a tag replaces what is on the screen.
            shown["tag"] = android["collapse_key"]
            options["webpush"] = {"notification": {"tag": shown["tag"]}}
        if message.badge is not None:
            shown["notification_count"] = aps["badge"] = message.badge
        if message.sound:
            shown["sound"] = aps["sound"] = message.sound
        if image := content.carried.get("image"):
            options["notification"] = {"image": image}
            aps["mutable-content"] = 1  # On iOS, the app's extension downloads it.
    if shown and content.text:
        android["notification"] = shown
    if android:
        options["android"] = android
    if aps or headers:
        options["apns"] = {"headers": headers, "payload": {"aps": aps}}
    return options


def _strings(data: dict[str, Any]) -> dict[str, str]:
    """FCM takes only strings here, so anything else goes as its JSON."""
    return {
        key: value if isinstance(value, str) else encode(value).decode()
        for key, value in data.items()
        if value is not None and key != "delivery"
    }
