"""Finds the tags of a source and their tokens, by the rules of MiniJinja, which does not show its own."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple, cast

from tidings.templates.failures import Flaw

# MiniJinja recurses once for each operator of a tag, and would overflow its stack.
_MAX_TOKENS = 500
# It pays nothing for the length of a key that it looks up.
_MAX_TOKEN_LENGTH = 4000

_OPENING = re.compile(r"\{[{%#]")
_RAW = re.compile(r"\{%[-+]?\s*raw\s*[-+]?%\}", re.ASCII)
_END_RAW = re.compile(r"\{%[-+]?\s*endraw\s*[-+]?%\}", re.ASCII)
_CLOSING = {"{{": re.compile(r"\s*[-+]?\}\}", re.ASCII), "{%": re.compile(r"\s*[-+]?%\}", re.ASCII)}
_SPACE = re.compile(r"\s*", re.ASCII)
_TOKEN = re.compile(
    r"""(?P<constant>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'
        |0[xX][0-9a-fA-F_]+|0[oObB][0-9_]+|[0-9][0-9_]*(?:\.[0-9][0-9_]*)?(?:[eE][-+]?[0-9]+)?)
    |(?P<name>\w+)
    |(?P<symbol>//|\*\*|[=!<>]=|[-+*/%.,:~|=<>()\[\]{}])""",
    re.VERBOSE | re.DOTALL,
)
_KEYWORDS = frozenset({"and", "or", "not", "in", "is", "if", "else"})
_CONSTANTS = frozenset({"true", "false", "none", "True", "False", "None"})

Kind = Literal["constant", "name", "keyword", "symbol", "end"]


class Token(NamedTuple):
    kind: Kind
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def ends_a_value(self) -> bool:
        return self.kind in ("constant", "name") or self.text in (")", "]", "}")


class Tag(NamedTuple):
    """`{{ … }}` if it prints, or else `{% … %}`, whose first token is a keyword. The last is its end."""

    start: int
    prints: bool
    tokens: list[Token]

    @property
    def end(self) -> int:
        return self.tokens[-1].end


def find(source: str) -> Iterator[Tag]:
    """Leaves out comments and raw blocks."""
    position = 0
    while opening := _OPENING.search(source, position):
        start = opening.start()
        if opening[0] == "{#":
            position = source.find("#}", opening.end()) + 2
            if position < start + 4:
                raise Flaw(start, "this comment is never closed with `#}`")
        elif raw := _RAW.match(source, start):
            if not (end := _END_RAW.search(source, raw.end())):
                raise Flaw(start, "this block is never closed with `{% endraw %}`")
            position = end.end()
        else:
            tag = _read(source, start, opening[0])
            position = tag.end
            yield tag


def _read(source: str, start: int, opening: str) -> Tag:
    position = start + 2 + source.startswith(("-", "+"), start + 2)
    tokens: list[Token] = []
    depth = 0
    while depth or not (closing := _CLOSING[opening].match(source, position)):
        position = cast(re.Match[str], _SPACE.match(source, position)).end()
        if position == len(source):
            raise Flaw(start, f"this tag is never closed with `{'}}' if opening == '{{' else '%}'}`")
        if not (found := _TOKEN.match(source, position)):
            character = source[position]
            problem = "this string is never closed" if character in "\"'" else f"unexpected {character!r}"
            raise Flaw(position, problem)
        if len(tokens) == _MAX_TOKENS:
            raise Flaw(start, f"this tag is past its limit of {_MAX_TOKENS} words and symbols")
        if len(found[0]) > _MAX_TOKEN_LENGTH:
            raise Flaw(position, f"this is past its limit of {_MAX_TOKEN_LENGTH:,} characters")
        kind, text = cast(Kind, found.lastgroup), found[0]
        if kind == "name" and not (tokens and tokens[-1].text == "."):
            if text in _KEYWORDS or (opening == "{%" and not tokens):
                kind = "keyword"
            elif text in _CONSTANTS:
                kind = "constant"
        depth += (text in ("(", "[", "{")) - (text in (")", "]", "}"))
        if depth < 0:
            raise Flaw(position, f"unexpected `{text}`")
        tokens.append(Token(kind, text, position))
        position = found.end()
    return Tag(start, opening == "{{", [*tokens, Token("end", closing[0], position)])
