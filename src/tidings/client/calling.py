"""One call to the server: where it goes, and when it is repeated."""

import ipaddress
import os
import random
import ssl
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from types import NoneType
from typing import Any, TypeVar

import httpx

from tidings.client import wire
from tidings.client.errors import (
    BadArgument,
    Busy,
    ConnectionFailed,
    TidingsError,
    UnexpectedReply,
)
from tidings.client.models import Page
from tidings.client.steps import Pager, Steps
from tidings.client.upload import Upload

T = TypeVar("T")

DEFAULT_URL = "http://127.0.0.1:8700"

# Asked to wait longer than this, a call fails, and leaves the choice to its caller.
_LONGEST_WAIT = 60
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


def backoff(failures: int, retry_after: float | None = None) -> float:
    """Seconds until the next try: doubling, with jitter, and never sooner than the server asked."""
    own = min(0.25 * 2.0 ** min(failures, 10), 8)
    return max(own, retry_after or 0) + own * random.random() / 2


def parse_url(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, ValueError):
        parsed = httpx.URL(url)
        is_plain = not (parsed.query or parsed.fragment or parsed.userinfo)
        if (
            parsed.scheme in ("http", "https")
            and parsed.host
            and is_plain
            and 0 < (parsed.port or 1) < 65_536
        ):
            parsed.raw_host.decode().encode("idna")
            return parsed
    raise BadArgument(f"The server's URL must be like {DEFAULT_URL}, with no password, query or fragment.")


def is_loopback(url: httpx.URL) -> bool:
    try:
        return url.host == "localhost" or ipaddress.ip_address(url.host).is_loopback
    except ValueError:
        return False


class Calling(ABC):
    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        app: str | None = None,
        timeout: float = 30,
        retries: int = 4,
        ssl_context: ssl.SSLContext | None = None,
    ) -> None:
        """`url`, `key` and `app` default to TIDINGS_URL, TIDINGS_API_KEY and TIDINGS_APP."""
        parsed = parse_url(url or os.environ.get("TIDINGS_URL") or DEFAULT_URL)
        self.url = str(parsed).rstrip("/")
        self.app = app or os.environ.get("TIDINGS_APP") or None
        self.timeout, self.retries = timeout, retries
        if not (key := (key or os.environ.get("TIDINGS_API_KEY", "")).strip()):
            raise BadArgument("There is no key. Pass `key`, or set TIDINGS_API_KEY.")
        for name, value in (("key", key), ("app", self.app or "")):
            if not (value.isascii() and value.isprintable()) or " " in value:
                raise BadArgument(f"The {name} holds a character that no {name} has.")
        self._headers = {"Authorization": f"Bearer {key}", "User-Agent": "tidings-python"}
        if self.app:
            self._headers["Tidings-App"] = self.app
        if parsed.scheme == "http":
            # It is never used, and loading the trusted roots would take longer than a call.
            ssl_context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            # A proxy from the environment cannot reach this machine's loopback, and should not see its key.
            self._open(ssl_context or httpx.create_ssl_context(), use_proxies=not is_loopback(parsed))
        except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:
            raise BadArgument(
                f"The environment's proxy or certificate settings do not work: {error}"
            ) from None

    @abstractmethod
    def _open(self, ssl_context: ssl.SSLContext, *, use_proxies: bool) -> None: ...

    def _call(
        self,
        reply: type[T],
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, Any] | None = None,
        repeatable: bool = True,
    ) -> Steps[T]:
        """A call that is not `repeatable` is tried again only when it is known to have done nothing."""
        failures, maybe_done = 0, False
        while True:
            error: TidingsError
            try:
                response = yield self._request(method, path, query, body)
            except httpx.DecodingError as cause:
                raise UnexpectedReply(f"The answer from {self.url} cannot be read: {cause}.") from cause
            except httpx.TransportError as cause:
                error = ConnectionFailed(f"No answer from {self.url}: {_describe(cause)}.")
                error.__cause__ = cause
                did_nothing, asked = isinstance(cause, _NEVER_SENT), None
            else:
                if response.is_success:
                    return wire.result(response, reply)
                error = wire.refusal(response)
                if maybe_done and method == "DELETE" and error.code == "not_found":
                    # The try whose answer was lost has deleted it.
                    return wire.result(httpx.Response(204), reply)
                if not isinstance(error, Busy):
                    raise error
                did_nothing, asked = error.status in (408, 429), error.retry_after
            if failures >= self.retries or not (repeatable or did_nothing) or (asked or 0) > _LONGEST_WAIT:
                raise error
            if isinstance(body, Upload) and not body.rewind():
                raise error
            yield backoff(failures, asked)
            failures, maybe_done = failures + 1, maybe_done or not did_nothing

    def _do(self, method: str, path: str, *, repeatable: bool = True, **query: Any) -> Steps[None]:
        """A call with no body either way."""
        return self._call(NoneType, method, path, query=query, repeatable=repeatable)

    def _list(self, page: type[Page[T]], path: str, limit: int | None, **filters: Any) -> Pager[T]:
        def fetch(size: int, cursor: str | None) -> Steps[Page[T]]:
            return self._call(page, "GET", path, query={**filters, "limit": size, "cursor": cursor})

        return Pager(fetch, limit)

    def _request(
        self, method: str, path: str, query: Mapping[str, Any] | None, body: object
    ) -> httpx.Request:
        headers, timeout = dict(self._headers), httpx.Timeout(self.timeout)
        content: dict[str, Any] = {}
        if isinstance(body, Upload):
            headers |= body.headers
            # The answer comes when the last row is in, which may take many minutes.
            content, timeout = {"stream": body}, httpx.Timeout(self.timeout, read=None)
        elif isinstance(body, wire.Raw):
            headers["Content-Type"] = body.media_type
            content = {"content": body.content}
        elif body is not None:
            headers["Content-Type"] = "application/json"
            content = {"content": wire.encode(body)}
        try:
            url = httpx.URL(self.url + path, params=wire.given(**query or {}) or None)
        except (httpx.InvalidURL, UnicodeEncodeError) as error:
            raise BadArgument(f"The arguments do not fit in a URL: {error}.") from None
        headers["Host"] = url.netloc.decode()
        return httpx.Request(
            method, url, headers=headers, extensions={"timeout": timeout.as_dict()}, **content
        )


def _describe(failure: httpx.TransportError) -> str:
    if isinstance(failure, httpx.TimeoutException):
        return "timed out"
    return str(failure).rpartition("] ")[2].rstrip(".") or "the connection broke"
