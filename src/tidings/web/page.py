"""The frame of the pages that stand alone, and the headers that guard all pages."""

import base64
import hashlib
import re
from html import escape

from tidings.api.routing import Content
from tidings.web import assets

HTML = "text/html; charset=utf-8"

# Inline, because a node that only redirects serves no files, and a visitor sees just this one page.
_FOUNDATIONS = (assets.FOLDER / "tidings.css").read_text().partition("/* Components */")[0]
_STYLE = re.sub(r"/\*.*?\*/|\n\s*", "", _FOUNDATIONS, flags=re.DOTALL)
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()


def strict_headers(allowed: str, *, referrer: str = "same-origin") -> tuple[tuple[bytes, bytes], ...]:
    """Forbids framing, caching, and loading anything but what `allowed` lists, as "script-src 'self'"."""
    policy = f"default-src 'none'; {allowed}; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    return (
        (b"content-security-policy", policy.encode()),
        (b"x-frame-options", b"DENY"),
        (b"referrer-policy", referrer.encode()),
        (b"x-content-type-options", b"nosniff"),
        (b"cache-control", b"no-store"),
    )


_HEADERS = strict_headers(f"style-src 'self' 'sha256-{_STYLE_HASH}'; img-src data:", referrer="no-referrer")


def page(title: str, markup: str, *, status: int = 200, narrow: bool = False) -> Content:
    """A `narrow` page has only the style sheet's foundations."""
    style = (
        f"<style>{_STYLE}</style>"
        if narrow
        else f'<link rel="stylesheet" href="{assets.url("tidings.css")}">'
    )
    html = (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="robots" content="noindex">'
        f'<meta name="viewport" content="width=device-width,initial-scale=1"><title>{escape(title)}</title>'
        f'<link rel="icon" href="data:,">{style}<main class="{"narrow" if narrow else "document"}">'
        f"<h1>{escape(title)}</h1>{markup}</main>"
    )
    return Content(HTML, html.encode(), status, _HEADERS)
