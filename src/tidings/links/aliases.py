"""What may stand after the slash."""

import re
import secrets

from tidings.links.tokens import DIGITS

MAX_LENGTH = 100

# Today's routes, those to come, and what browsers and crawlers ask any site for. Any letter case.
_RESERVED = re.compile(
    r"v[0-9]{1,2}|healthz|readyz|metrics|docs|openapi\.json|unsubscribe|accounts?|login|logout|verify|reset"
    r"|invite|preferences|console|app|admin|api|ntfy|widget(\.js)?|static|assets|sw\.js|service-worker\.js"
    r"|robots\.txt|favicon\.(ico|svg|png)|sitemap\.xml|manifest\.(json|webmanifest)|index\.html|security\.txt"
    r"|apple-touch-icon.*\.png|apple-app-site-association|\.well-known",
    re.IGNORECASE,
)
# Mail and chat programs take a final dot for the end of the sentence.
_PLAIN = re.compile(r"(?!\.)[A-Za-z0-9._~-]+(?<!\.)")
_VISITABLE = re.compile(r"(?!\.\.?\Z)[^\s/\\?#%]+")

_AS_DIGIT = bytes(ord(DIGITS[byte % 62]) for byte in range(256))
# Past the last whole round of the digits. They would make some digits likelier.
_UNEVEN = bytes(range(256 // 62 * 62, 256))


def is_reserved(alias: str) -> bool:
    return _RESERVED.fullmatch(alias) is not None


def is_visitable(alias: str) -> bool:
    return len(alias) <= MAX_LENGTH and alias.isprintable() and _VISITABLE.fullmatch(alias) is not None


def check(alias: str, *, imported: bool = False) -> None:
    """One that is imported is in print already, so it may have any character that a path can carry."""
    if not 0 < len(alias) <= MAX_LENGTH:
        raise ValueError(f"`alias` must have 1 to {MAX_LENGTH} characters")
    if imported and not is_visitable(alias):
        raise ValueError("`alias` cannot hold a space or any of / \\ ? # %")
    if not imported and not _PLAIN.fullmatch(alias):
        raise ValueError("`alias` may hold only A-Z, a-z, 0-9 and - _ ~ . with no dot first or last")
    if is_reserved(alias):
        raise ValueError("`alias` is reserved for a route of this server. Choose another")


def generate(count: int, length: int) -> list[str]:
    """Each is drawn from the system's randomness, so none tells of another."""
    digits = ""
    while len(digits) < count * length:
        digits += secrets.token_bytes(count * length + 16).translate(_AS_DIGIT, _UNEVEN).decode()
    drawn = (digits[start : start + length] for start in range(0, count * length, length))
    return [generate(1, length)[0] if is_reserved(alias) else alias for alias in drawn]
