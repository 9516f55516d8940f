"""Tags that only print something of the reader's, such as `{{ user.name }}`, are filled in after rendering.

Most fields differ between recipients in nothing else, and so MiniJinja runs once for a whole audience.
"""

import re
import secrets
from html import escape
from itertools import pairwise
from typing import Any, NamedTuple

from tidings.templates.failures import RenderError
from tidings.templates.tags import Tag, Token
from tidings.templates.values import TOO_MUCH

# Neither data nor a template can know it, and so forge a blank.
_MARK = secrets.token_hex(8)
_MAX_FILLED = 10_000
_BLANK = re.compile(
    r"""unsubscribe_url
    |user\.(?P<key>id|name|email|phone|locale|timezone)
        (?:[ ]*\|[ ]*default\((?P<quote>["'])(?P<fallback>[^"'\\\n]{0,200})(?P=quote)\))?""",
    re.VERBOSE,
)


class Blank(NamedTuple):
    """`key` is one of the user's, or None for the link."""

    key: str | None
    fallback: str
    start: int
    end: int


# Text, then any number of blanks, each with the text that follows it.
Form = tuple[str, list[tuple[str | None, str, str]]]


def find(source: str, tags: list[Tag]) -> dict[int, Blank]:
    """By the start of the tag. There are none if output can be captured and changed, or a name rebound."""
    blanks = {}
    for tag in tags:
        start, end = tag.tokens[0].start, tag.tokens[-1].start
        if tag.prints and (found := _BLANK.fullmatch(source, start, end)):
            blanks[tag.start] = Blank(found["key"], found["fallback"] or "", start, end)
        elif not tag.prints and _interferes(tag.tokens):
            return {}
    return blanks


def _interferes(tokens: list[Token]) -> bool:
    statement = tokens[0].text
    if statement in ("endset", "filter", "macro"):
        return True
    return statement in ("for", "set", "with") and any(
        token.text in ("user", "unsubscribe_url") and following.text != "."
        for token, following in pairwise(tokens)
    )


def placeholder(number: int) -> str:
    """An expression that stands in a script for the blank with this number."""
    return f'"{_MARK}{number}{_MARK}"'


def form(rendered: str, blanks: list[Blank]) -> Form:
    first, *rest = rendered.split(_MARK)
    if len(rest) > 2 * _MAX_FILLED:
        raise RenderError(TOO_MUCH)
    found = (blanks[int(number)] for number in rest[::2])
    return first, [(blank.key, blank.fallback, text) for blank, text in zip(found, rest[1::2], strict=True)]


def fill(form: Form, context: dict[str, Any], is_html: bool) -> str:
    text, rest = form
    user = context.get("user") or {}
    for key, fallback, following in rest:
        value = (user.get(key) if key else context.get("unsubscribe_url")) or fallback
        text += (escape(value) if is_html else value) + following
    return text
