"""Finds the URLs in a message. No pattern here backtracks, so the time follows the text's length."""

import html
import re
from collections.abc import Iterator
from html.entities import html5
from typing import NamedTuple

# Any scheme, so that a URL inside an app's deep link is passed over with it.
_IN_PROSE = re.compile(
    r"(?<![a-zA-Z0-9+])[a-zA-Z][a-zA-Z0-9+]*+://"
    r"(?:(?!\]\()[^\s<>\"`|«»\u2013\u2014\u2018-\u201f\u2026\u3000-\u3002\u3008-\u3011\uff01-\uff1f"
    r"\u200b\u2600-\u27bf\U0001f000-\U0001faff])++"
)
_BRACKET = re.compile(r"[()\[\]{}]")
_PUNCTUATION = ".,;:!?'*"

# Outlook reads the tags in a conditional comment.
_MARKUP = re.compile(
    r"<!--(?!\[if|>).*?(?:-->|\Z)"
    r"|<(?P<raw>script|style|textarea|title)\b.*?(?:</(?P=raw)|\Z)"
    r"""|<(?P<tag>[a-z][^\s/>]*+)(?P<attributes>(?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+))*+)""",
    re.IGNORECASE | re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""([^\s/=]++)(?:\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|(\S*+)))?""")
_ENTITY = re.compile(r"&(?:#[0-9]{1,8}+;?|#[xX][0-9a-fA-F]{1,8}+;?|(\w++;))")
_CLICKABLE = {"a", "area", "v:roundrect", "v:rect"}
# A sender's own unsubscribe link, by its URL or its label.
WAY_OUT = re.compile(r"unsubscribe|(?<![a-z])(?:unsub|opt[-_ ]?out)(?![a-z])", re.IGNORECASE)
_LABEL_END = re.compile(r"</?(?:a|area|v:\w{1,9})\b", re.IGNORECASE)
_LONGEST_LABEL = 500


class Found(NamedTuple):
    start: int
    end: int
    url: str


def whole(text: str) -> Iterator[Found]:
    yield Found(0, len(text), text)


def in_prose(text: str) -> Iterator[Found]:
    for match in _IN_PROSE.finditer(text):
        start = match.start()
        # These may end a URL, unless they are emphasis around it.
        emphasis = text[start - 1] if start and text[start - 1] in "_~" else ""
        url = _before_stray_bracket(match[0]).rstrip(_PUNCTUATION + emphasis)
        yield Found(start, start + len(url), url)


def in_html(text: str) -> Iterator[Found]:
    for tag in _MARKUP.finditer(text):
        if (tag["tag"] or "").lower() not in _CLICKABLE or WAY_OUT.search(_label(text, tag.end())):
            continue
        for attribute in _ATTRIBUTE.finditer(text, *tag.span("attributes")):
            if attribute[1].lower() == "href" and (value := attribute.lastindex or 1) > 1:
                yield Found(*attribute.span(value), _ENTITY.sub(_character, attribute[value]))
                break


def _label(markup: str, start: int) -> str:
    """What a link holds. Empty if that does not end soon, or another link begins first."""
    end = _LABEL_END.search(markup, start, start + _LONGEST_LABEL)
    return markup[start : end.start()] if end and end[0].startswith("</") else ""


def _before_stray_bracket(url: str) -> str:
    depth = 0
    for bracket in _BRACKET.finditer(url):
        depth += 1 if bracket[0] in "([{" else -1
        if depth < 0:
            return url[: bracket.start()]
    return url


def _character(entity: re.Match[str]) -> str:
    # `html.unescape` alone would read the `&copy` of `?a=1&copy=2`, which a browser leaves in an attribute.
    return html5.get(entity[1], entity[0]) if entity[1] else html.unescape(entity[0])
