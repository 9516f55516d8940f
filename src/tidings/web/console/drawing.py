"""The console's templates, and the filters that they use."""

import json
import re
from datetime import UTC, datetime
from functools import cache
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import msgspec

from tidings.web import assets
from tidings.web.console import charts
from tidings.web.markup import Markup, icon

if TYPE_CHECKING:
    from minijinja import Environment

_TONES = {
    "good": ("delivered", "dispatched", "opened", "done", "ok", "active", "healthy", "accepted"),
    "busy": ("sending", "queued", "scheduled"),
    "warn": ("delayed", "paused", "expired", "throttled", "muted", "failing"),
    "bad": ("exhausted", "undelivered", "down", "failed", "blocked", "revoked", "disabled"),
}
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words}


def draw(template: str, /, **values: Any) -> bytes:
    return _environment().render_template(template, **values).encode(errors="replace")


def segment(value: object) -> str:
    """An id as one segment of a path, or as a value in a query."""
    return quote(str(value), safe="")


def tone(status: str) -> str:
    return _TONE_OF.get(status, "plain")


def _prose(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text)))


def _when(moment: datetime | None, form: str = "moment") -> Markup:
    return charts.time_tag(moment.astimezone(UTC), form) if moment else Markup("")


def _count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


@cache
def _environment() -> "Environment":
    import minijinja  # An idle server does without it.

    return minijinja.Environment(
        loader=minijinja.load_from_path(Path(__file__).with_name("html")),
        auto_escape_callback=lambda _: True,
        finalizer=lambda value: "" if value is None or value is msgspec.UNSET else NotImplemented,
        trim_blocks=True,
        lstrip_blocks=True,
        debug=False,
        globals={"asset": assets.url, "icon": icon, "meter": charts.meter},
        filters={
            "counted": _count,
            "duration": charts.duration,
            "number": lambda number: f"{number or 0:,}",
            "pretty": lambda value: json.dumps(msgspec.to_builtins(value), indent=2, ensure_ascii=False),
            "prose": _prose,
            "segment": segment,
            "tone": tone,
            "when": _when,
        },
        tests={"web_url": lambda url: str(url).lower().startswith(("http://", "https://"))},
    )
