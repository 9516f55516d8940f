"""The files of `web/static`, under `/static`. Pages on any origin may load them."""

import gzip
import hashlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tidings.api.call import Call
from tidings.api.routing import Access, Content, Routes
from tidings.errors import NotFound

routes = Routes("Pages")

FOLDER = Path(__file__).with_name("static")
_MEDIA_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".json": "application/json",
    ".mjs": "text/javascript; charset=utf-8",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".ts": "text/plain; charset=utf-8",
    ".webmanifest": "application/manifest+json",
}
_HEADERS = (
    (b"access-control-allow-origin", b"*"),
    (b"cross-origin-resource-policy", b"cross-origin"),
    (b"vary", b"accept-encoding"),
    (b"x-content-type-options", b"nosniff"),
)
# A page among these files has no origin and loads from no other host, so it can show a sender's markup.
_SANDBOX = (
    b"content-security-policy",
    b"sandbox allow-scripts; default-src 'none'; script-src 'self'; style-src 'unsafe-inline'; "
    b"img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'",
)


class _Asset(NamedTuple):
    media_type: str
    plain: bytes
    packed: bytes
    version: str


def url(name: str) -> str:
    """It changes with the file's content, so browsers keep it for good."""
    return f"/static/{name}?v={_load(name).version}"


@routes.add("GET /static/{file}", access=Access.OPEN)
async def static_file(call: Call, file: str) -> Content:
    """A style sheet, script or icon."""
    asset = _load(file)
    tag = f'W/"{asset.version}"'.encode()
    lasting = call.query == f"v={asset.version}".encode()
    caching = b"public, max-age=31536000, immutable" if lasting else b"no-cache"
    headers: tuple[tuple[bytes, bytes], ...] = (*_HEADERS, (b"etag", tag), (b"cache-control", caching))
    if file.endswith(".html"):
        headers += (_SANDBOX,)
    if tag in call.headers.get(b"if-none-match", b""):
        return Content(asset.media_type, b"", 304, headers)
    if b"gzip" in call.headers.get(b"accept-encoding", b"") and len(asset.packed) < len(asset.plain):
        return Content(asset.media_type, asset.packed, 200, (*headers, (b"content-encoding", b"gzip")))
    return Content(asset.media_type, asset.plain, 200, headers)


@cache
def _files() -> dict[str, Path]:
    return {path.name: path for path in FOLDER.iterdir() if path.is_file()}


@cache
def _load(name: str) -> _Asset:
    if (path := _files().get(name)) is None:
        raise NotFound("There is no such file.")
    plain = path.read_bytes()
    media_type = _MEDIA_TYPES.get(path.suffix, "application/octet-stream")
    return _Asset(media_type, plain, gzip.compress(plain, mtime=0), hashlib.sha256(plain).hexdigest()[:12])
