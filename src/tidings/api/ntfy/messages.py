"""From a publisher's options to ntfy's message, and from that to a send."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec

from tidings import inputs
from tidings.api.ntfy import delays
from tidings.api.ntfy.errors import Cause, Refused
from tidings.api.ntfy.options import Options
from tidings.errors import Invalid, Malformed, TooLarge
from tidings.pipeline.requests import Send

_PRIORITIES = {"min": 1, "low": 2, "default": 3, "high": 4, "max": 5, "urgent": 5}
_PRIORITIES |= {str(number): number for number in range(1, 6)}
_LANES = {1: "low", 2: "low", 4: "high", 5: "high"}
_YES, _NO = ("1", "yes", "true"), ("0", "no", "false")
_MOST_TAGS = 100
_LONGEST_MESSAGE = 64 * inputs.KB
_SHORT_CODE = re.compile(r"[a-z0-9_+-]{1,60}")
_IMAGE = re.compile(r"\.(png|jpe?g|gif|webp)$", re.IGNORECASE)

# Each with the values that ask for nothing. To ignore any other would do what the publisher did not mean.
_UNSUPPORTED = {
    "email": (_NO, Cause.EMAIL, "`Email` is not supported. Add email to the topic's `channels`."),
    "call": (_NO, Cause.CALL, "`Call` is not supported: Tidings makes no phone calls."),
    "template": (_NO, Cause.OTHER, "`Template` is not supported. Send the finished text."),
    "cache": (_YES, Cause.OTHER, "`Cache: no` is not supported: Tidings stores every message."),
    "firebase": (_YES, Cause.OTHER, "`Firebase: no` is not supported: a user's devices choose the provider."),
    "unifiedpush": (_NO, Cause.OTHER, "`UnifiedPush` is not supported."),
    "poll_id": ((), Cause.OTHER, "`Poll-ID` is not supported: Tidings is no upstream for ntfy servers."),
}


class LinkedFile(msgspec.Struct):
    name: str
    url: str


class NtfyMessage(msgspec.Struct, kw_only=True, omit_defaults=True):
    """`id` is the notification's, and `time` is when it is due, in Unix seconds."""

    id: str = ""
    sequence_id: str | None = None
    time: int
    event: str
    topic: str
    title: str | None = None
    message: str
    priority: int | None = None
    tags: list[str] = []
    click: str | None = None
    icon: str | None = None
    attachment: LinkedFile | None = None
    content_type: str | None = None
    warnings: list[str] = []


def refuse_unsupported(options: Options) -> None:
    for option, (harmless, cause, detail) in _UNSUPPORTED.items():
        if option in options and options[option].lower() not in harmless:
            raise Refused(cause, detail)
    if "filename" in options and "attach" not in options:
        raise Refused(Cause.UPLOAD, "Files cannot be uploaded. Give the file's URL in `Attach`.")


def read(topic: str, options: Options, now: datetime) -> NtfyMessage:
    attachment = _attachment(options)
    message = options.get("message") or (f"File: {attachment.name}" if attachment else "triggered")
    if len(message.encode()) > _LONGEST_MESSAGE:
        raise TooLarge(f"The message is past its limit of {_LONGEST_MESSAGE // inputs.KB} KB.")
    return NtfyMessage(
        sequence_id=options.get("sequence_id"),
        time=int(_due(options.get("delay"), now).timestamp()),
        event="message",
        topic=_topic(topic),
        title=options.get("title"),
        message=message,
        priority=_priority(options.get("priority")),
        tags=_tags(options.get("tags", "")),
        click=options.get("click"),
        icon=_web_url("Icon", options["icon"], Cause.ICON_URL) if "icon" in options else None,
        attachment=attachment,
        content_type="text/markdown" if options.get("markdown", "").lower() in _YES else None,
    )


def as_send(message: NtfyMessage, options: Options) -> Send:
    """As in ntfy's apps, tags that name an emoji go before the title, or without one before the message."""
    title, body = message.title, message.message
    if pictures := "".join(map(_emoji, message.tags)):
        title, body = (f"{pictures} {title}", body) if title else (None, f"{pictures} {body}")
    names = ("priority", "tags", "icon", "attachment", "content_type")
    carried = {name: getattr(message, name) for name in names} | {"actions": _actions(options.get("actions"))}
    file = message.attachment.url if message.attachment else None
    fields = {
        "to": {"topics": [message.topic]},
        "title": title,
        "body": body,
        "url": message.click or file,
        "image": file if file and _IMAGE.search(urlsplit(file).path) else None,
        "data": {name: value for name, value in carried.items() if value},
        "priority": _LANES.get(message.priority or 3),
        "send_at": datetime.fromtimestamp(message.time, UTC) if "delay" in options else None,
        # ntfy's ids hold within a topic, and ours within an app.
        "collapse_key": message.sequence_id and f"{message.topic}/{message.sequence_id}",
    }
    # By way of JSON, so that it meets every check that a send does.
    return inputs.decode(msgspec.json.encode(fields), Send)


def _topic(name: str) -> str:
    try:
        return inputs.topic("topic", name)
    except ValueError as error:
        raise Refused(Cause.TOPIC, f"{error}.") from None


def _priority(text: str | None) -> int | None:
    if text is None:
        return None
    if text.lower() not in _PRIORITIES:
        raise Refused(Cause.PRIORITY, "`Priority` must be 1 to 5, min, low, default, high, max or urgent.")
    return _PRIORITIES[text.lower()]


def _tags(text: str) -> list[str]:
    tags = list(filter(None, map(str.strip, text.split(","))))
    if len(tags) > _MOST_TAGS:
        raise Refused(Cause.OTHER, f"`Tags` is past its limit of {_MOST_TAGS}.")
    return tags


def _due(delay: str | None, now: datetime) -> datetime:
    if delay is None:
        return now
    due = delays.end_of(delay, now)
    if due is None or due <= now:
        examples = "30m, 2 days, 10am, `tomorrow, 3pm`, `Tuesday 7:30` or a Unix time"
        raise Refused(Cause.DELAY, f"`Delay` must lie ahead, and be like {examples}.")
    return due


def _attachment(options: Options) -> LinkedFile | None:
    if "attach" not in options:
        return None
    url = _web_url("Attach", options["attach"], Cause.ATTACHMENT_URL)
    name = options.get("filename") or unquote(urlsplit(url).path.rpartition("/")[2])
    return LinkedFile(name or "attachment", url)


def _web_url(option: str, text: str, cause: Cause) -> str:
    try:
        return inputs.web_url(option, text)
    except ValueError as error:
        raise Refused(cause, f"{error}.") from None


def _actions(text: str | None) -> Any:
    """A JSON array, or ntfy's short form as it came."""
    if not (text and text.startswith("[")):
        return text
    try:
        return inputs.decode(text.encode(), list[dict[str, Any]])
    except (Invalid, Malformed):
        raise Refused(Cause.ACTIONS, "`Actions` begins with `[`, and is no JSON array of objects.") from None


def _emoji(tag: str) -> str:
    return _named_emoji(tag) if _SHORT_CODE.fullmatch(tag) else ""


@lru_cache(maxsize=1024)
def _named_emoji(code: str) -> str:
    import emoji  # Its table takes 10 MB, and most installs never see a tag.

    found = emoji.emojize(f":{code}:", language="alias")
    return found if emoji.is_emoji(found) else ""
