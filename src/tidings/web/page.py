"""The frame that every page shares."""

import base64
import hashlib
from html import escape

from tidings.api.routing import Content

_STYLE = """
:root{color-scheme:light dark;--ink:#1c2330;--soft:#5a6475;--paper:#fbfbfd;--line:#dde1e8;--accent:#2453c5}
@media(prefers-color-scheme:dark){
:root{--ink:#e6e9ef;--soft:#a0a9b8;--paper:#14171d;--line:#303642;--accent:#8fb0ff}}
body{font:16px/1.55 system-ui,sans-serif;color:var(--ink);background:var(--paper);margin:0;
overflow-wrap:anywhere}
main{max-width:58rem;margin:0 auto;padding:2rem 1.25rem}main.narrow{max-width:30rem;padding-top:15vh}
h1{font-size:1.6rem}h2{margin-top:2.5rem}h4{margin:1rem 0 .25rem}a{color:var(--accent)}
small,.soft{color:var(--soft)}
nav a{margin-right:1rem;white-space:nowrap}code{font:.9em ui-monospace,monospace}
details{border-top:1px solid var(--line);padding:.55rem 0}summary{cursor:pointer}
details>div{padding:0 1.1rem .5rem}
b.method{display:inline-block;width:4.2rem;color:var(--accent);font-size:.85rem}
table{border-collapse:collapse;width:100%}td{padding:.2rem .8rem .2rem 0;vertical-align:top}
td:first-child{width:11rem}
input{font:inherit;padding:.5rem;width:100%;box-sizing:border-box}
button{font:inherit;padding:.6rem 1.3rem;border:0;border-radius:.4rem;
background:var(--accent);color:var(--paper);cursor:pointer}
"""
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest())
_HEADERS = (
    (
        b"content-security-policy",
        b"default-src 'none'; style-src 'sha256-%s'; form-action 'self'; frame-ancestors 'none'"
        % _STYLE_HASH,
    ),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
)


def page(title: str, markup: str, *, status: int = 200, narrow: bool = False) -> Content:
    html = (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="robots" content="noindex">'
        f'<meta name="viewport" content="width=device-width,initial-scale=1"><title>{escape(title)}</title>'
        f'<style>{_STYLE}</style><main class="{"narrow" if narrow else ""}">'
        f"<h1>{escape(title)}</h1>{markup}</main>"
    )
    return Content("text/html; charset=utf-8", html.encode(), status, _HEADERS)
