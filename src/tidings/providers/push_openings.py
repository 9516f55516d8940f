"""Encodes a push once for recipients who each have their own words, leaving blanks for those."""

import secrets
from collections.abc import Callable

from msgspec.json import encode

from tidings.deliveries.models import Text
from tidings.providers.contract import Message

# No sender can know these, so they occur in a payload only where the words go.
_BLANKS = {field: secrets.token_hex(12) for field in (b"title", b"body", b"url")}
_KEPT = 16


class Openings:
    """`build` gives a payload up to the value of `delivery`, from a message, that value's length and `more`.

    It leaves a message whole if the two lengths come to `room` at most.
    """

    def __init__(self, message: Message, build: Callable[..., bytes], room: int) -> None:
        self._message = message
        self._own = Text(message.title, message.body, message.html, message.url)
        self._build = build
        self._room = room
        self._built: dict[tuple[object, ...], bytes] = {}

    def of(self, text: Text | None, length: int, *more: int) -> bytes:
        if text is None or text == self._own:
            key: tuple[object, ...] = length, more
            return self._built.get(key) or self._keep(key, self._build(self._message, length, *more))
        title, body, url = text.title, text.body, text.url
        key = length, more, bool(title), bool(body), bool(url) or url
        if (form := self._built.get(key)) is None:
            form = self._keep(key, self._form(text, length, more))
        opening = form % {b"title": encode(title), b"body": encode(body), b"url": encode(url)}
        if form and len(opening) + length <= self._room:
            return opening
        return self._build(self._message.saying(text), length, *more)

    def _form(self, text: Text, length: int, more: tuple[int, ...]) -> bytes:
        """Empty if something had to be left out, which depends on the words."""
        title, body, url = _BLANKS.values()
        blank = Text(text.title and title, text.body and body, None, text.url and url)
        form = self._build(self._message.saying(blank), length, *more).replace(b"%", b"%%")
        for field, mark in _BLANKS.items():
            form = form.replace(encode(mark), b"%%(%b)b" % field)
        return (
            b"" if b'_omitted":' in form or any(mark.encode() in form for mark in _BLANKS.values()) else form
        )

    def _keep(self, key: tuple[object, ...], built: bytes) -> bytes:
        if len(self._built) >= _KEPT:
            self._built.clear()
        self._built[key] = built
        return built
