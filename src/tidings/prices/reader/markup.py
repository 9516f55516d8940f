"""A page's bytes as UTF-8 markup that is safe to parse, and its scripts.

An HTML parser takes quadratic time on deep nesting, on thousands of attributes and on formatting tags left
open, and cannot be interrupted. So it gets only as much of a page as is free of those.
"""

import codecs
import re
from typing import NamedTuple

MAX_PAGE_BYTES = 10 * 1024 * 1024
MAX_TAGS = 60_000
MAX_DEPTH = 2_000
_LONG_MARKUP = 150_000
_MAX_SCRIPTS = 20_000
_MAX_OPEN_FORMATTING = 30
_MAX_ATTRIBUTE_NAMES = 5_000

_DECLARED = re.compile(rb"""<meta\s[^<>]{0,200}?charset\s{0,9}=[\s"']{0,9}([\w-]{1,20})""", re.IGNORECASE)
# As in browsers, some labels mean a wider encoding. Python's codecs that are no web encoding are left out.
_WIDER = {
    "ascii": "cp1252", "iso8859-1": "cp1252", "iso8859-9": "cp1254", "tis-620": "cp874", "gb2312": "gb18030",
    "gbk": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949", "big5": "big5hkscs",
}  # fmt: skip
_LABELS = {"windows-874": "cp874", "windows-31j": "cp932", "x-sjis": "cp932", "iso-8859-8-i": "iso8859-8"}
_LEGACY = ("cp", "iso", "koi8", "euc", "gb", "big5", "mac")

_NOT_MARKUP = re.compile(
    rb"""<(?: !-- (?: [^-]++ | -(?!->) )*+ (?:-->)?
            | (?i:style)(?=[\s>]) (?: [^<]++ | <(?!/(?i:style)) )*+ [^>]*+ >?
            | (?i:script)(?=[\s>]) ([^>]*+) >? ( (?: [^<]++ | <(?!/(?i:script)) )*+ ) [^>]*+ >? )""",
    re.VERBOSE,
)
_FORMATTING = b"b big code em font i nobr s small strike strong tt u".split()
_SELF_ENDING = frozenset(
    b"area base br col embed hr img input link meta param source track wbr "
    b"a body dd dt head html li option p tbody td tfoot th thead tr".split()
)
_NAME = rb"[a-zA-Z][^\s/>]*+"
_ATTRIBUTE = rb"""[\s/]*+([^\s/>][^\s/>=]*+)(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+))?+"""
_ATTRIBUTES = _ATTRIBUTE.replace(b"([^", b"(?:[^")
_TAG = re.compile(rb"<(/?)(%b)((?:%b){0,300}+)([\s/]*+>)?" % (_NAME, _ATTRIBUTES))
_ATTRIBUTE_NAME = re.compile(_ATTRIBUTE)
# Ends at the first tag with many attributes, or that formats and is not closed at once.
_PLAIN_RUN = re.compile(
    rb"""(?: [^<]*+ <(?: /[a-z0-9]++> | (?!(?i:%b)[\s/]) %b (?:\ [a-z-]++="[^"]*+"|%b){0,24}+ [\s/]*+>
                       | %b | [^a-zA-Z/] ))*+ [^<]*+"""
    % (
        b"|".join(_FORMATTING),
        _NAME,
        _ATTRIBUTES,
        b"|".join(rb"%b(?=\s)(?:%b){0,24}+\s*+>[^<]*+</%b>" % (tag, _ATTRIBUTES, tag) for tag in _FORMATTING),
    ),
    re.VERBOSE,
)


class Script(NamedTuple):
    attributes: bytes
    text: bytes


def as_utf8(html: bytes, charset: str | None) -> bytes:
    html = html[:MAX_PAGE_BYTES]
    if html.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return html.decode("utf-16", "replace").encode()
    if html.isascii():
        return html
    declared = _DECLARED.search(html, 0, 8192)
    codec = _codec(charset) or _codec(declared[1].decode() if declared else None) or "cp1252"
    if codec == "utf-8":
        return html
    # Legacy text is almost never valid UTF-8, while UTF-8 pages often have a legacy label or none.
    try:
        codecs.utf_8_decode(html)
    except UnicodeDecodeError:
        return html.decode(codec, "replace").encode()
    return html


def _codec(label: str | None) -> str | None:
    try:
        name = codecs.lookup(_LABELS.get(label.lower(), label)).name if label else ""
    except (LookupError, ValueError):
        return None
    name = _WIDER.get(name, name)
    return name if name == "utf-8" or name.startswith(_LEGACY) else None


def split(html: bytes) -> tuple[bytes, list[Script]]:
    """The markup without scripts, styles and comments, and the scripts."""
    parts = _NOT_MARKUP.split(html, _MAX_SCRIPTS)
    if len(parts) > 3 * _MAX_SCRIPTS:
        parts[-1] = b""
    scripts = [Script(*script) for script in zip(parts[1::3], parts[2::3], strict=True) if script[1]]
    return b"".join(parts[::3]), scripts


def around_heading(markup: bytes) -> bytes:
    """A long page without the bulk of its menus, reviews and footer: its head, and what is near its `h1`s."""
    first = markup.find(b"<h1") if len(markup) > _LONG_MARKUP else -1
    if first < 0:
        return markup
    last = markup.rfind(b"<h1", first, first + _LONG_MARKUP)
    head, start, end = (
        max(0, markup.rfind(b"<", 0, max(0, position)))
        for position in (30_000, first - 50_000, last + 80_000)
    )
    return markup[:head] + markup[max(head, start) : end if last + 80_000 < len(markup) else None]


def safe_part(markup: bytes) -> bytes:
    return markup if _is_plain(markup) else markup[: _safe_length(markup)]


def _is_plain(markup: bytes) -> bool:
    """A quick test that most pages pass: too little of anything for the parser to be slow."""
    tags = markup.count(b"<")
    if tags <= 400 and len(markup) <= 32_000:
        return True
    if tags > 20_000 or len(markup) > 1_000_000 or tags - 2 * markup.count(b"</") > 2 * MAX_DEPTH:
        return False
    position = 0
    for _ in range(min(300, 600_000 // (tags + 1))):
        run = _PLAIN_RUN.match(markup, position)
        if run and run.end() == len(markup):
            return True
        odd = run and _TAG.match(markup, run.end())
        if not odd or not odd[4]:
            return False
        position = odd.end()
    return False


def _safe_length(markup: bytes) -> int:
    opened: list[bytes] = []
    formatting = 0
    names: set[bytes] = set()
    seen: set[bytes] = set()
    for count, tag in enumerate(_TAG.finditer(markup)):
        closes, name, attributes, end = tag.groups()
        name = name.lower()
        if attributes not in seen:
            seen.add(attributes)
            names.update(_ATTRIBUTE_NAME.findall(attributes))
        if name in _SELF_ENDING:
            pass
        elif not closes:
            # Only SVG's shapes close themselves.
            if not (end and b"/" in end and b"svg" in opened[-8:]):
                opened.append(name)
                formatting += name in _FORMATTING
        elif name in opened[-4:]:
            del opened[-1 - opened[:-5:-1].index(name)]
            formatting -= name in _FORMATTING
        if (
            not end
            or count > MAX_TAGS
            or len(opened) > MAX_DEPTH
            or (formatting > _MAX_OPEN_FORMATTING and formatting * count > 100_000)
            or len(names) > _MAX_ATTRIBUTE_NAMES
        ):
            return tag.start()
    return len(markup)
