"""The HTTP client that fetches. A call is at most one request: it follows no redirect and repeats nothing."""

import asyncio
import enum
import time
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

import msgspec
import pycurl

from tidings.net.driver import Driver
from tidings.net.guard import Guard
from tidings.net.handle import BAD_URL, Failure, Fault, Handle
from tidings.net.trust import Bundle

# For all the bodies that are arriving or being read.
_MAX_HELD_BYTES = 256 << 20
# For receiving and decompressing, in each turn of the loop.
_SLICE_SECONDS = 0.001
# Decompressed. About half of what a core can take in.
_BYTES_A_SECOND, _BURST_SECONDS = 100 << 20, 0.002
_KEPT_HEADERS = {
    name.encode(): name for name in ("content-type", "etag", "last-modified", "location", "cf-mitigated")
}

HELD_BACK = Failure(Fault.UNSENT, "The request was held back")
# libcurl would send it again at once. A server may also close an idle connection just as it is used.
DROPPED = Failure(Fault.UNANSWERED, "The connection closed before an answer")


class Get(msgspec.Struct, gc=False):
    url: str
    # Each is a whole `Name: value`.
    headers: Sequence[str]
    # After decompression.
    max_bytes: int
    # A body of another media type is not read. None takes any.
    media_types: Container[str] | None = None


class Cut(enum.Enum):
    """Why a body is not whole."""

    TOO_LARGE = enum.auto()
    WRONG_TYPE = enum.auto()
    TOO_SLOW = enum.auto()
    BROKEN = enum.auto()
    NO_ROOM = enum.auto()


class Response(msgspec.Struct, gc=False):
    status: int
    headers: dict[str, str]
    body: bytes
    cut: Cut | None = None
    retry_after: int | None = None


class Watcher(Protocol):
    """Follows a request's progress. libcurl calls it, so it must not start another."""

    def may_send(self) -> bool:
        """The connection is open, and on a yes the request goes now."""

    def heard(self) -> None:
        """An answer has begun."""


def media_type(headers: dict[str, str]) -> str:
    """Empty when the server names none."""
    return headers.get("content-type", "").partition(";")[0].strip().lower()


class _Transfer(Handle):
    def __init__(self, getter: "Getter", guard: Guard | None, roots: Bundle, timeout: float) -> None:
        super().__init__(guard, roots, timeout)
        self._getter = getter
        self.curl.setopt(pycurl.ACCEPT_ENCODING, "")  # All that libcurl can decompress.
        # libcurl decompresses several buffers at a go, and nothing else runs meanwhile.
        self.curl.setopt(pycurl.BUFFERSIZE, 2048)
        self.curl.setopt(pycurl.PREREQFUNCTION, self._before_request)
        self.curl.setopt(pycurl.HEADERFUNCTION, self._header)
        self.curl.setopt(pycurl.WRITEFUNCTION, self._write)

    def begin(self, request: Get, watcher: Watcher, done: asyncio.Future[Response | Failure]) -> None:
        self.curl.setopt(pycurl.URL, request.url.encode())
        if request.headers:
            self.curl.setopt(pycurl.HTTPHEADER, [header.encode("latin-1") for header in request.headers])
        else:
            self.curl.unsetopt(pycurl.HTTPHEADER)
        self._request, self._watcher, self.done = request, watcher, done
        self._headers: dict[str, str] = {}
        self._chunks: list[bytes] = []
        self._size = 0
        self._cut: Cut | None = None
        self._stopped: Failure | None = None
        self._sent = self.permitted = self.refused = False

    def end(self, error: int) -> Response | Failure:
        body = b"".join(self._chunks)
        self._chunks.clear()
        self._getter.held_bytes -= self._size
        status = self.curl.getinfo(pycurl.RESPONSE_CODE)
        if self._stopped or status < 200:
            return self._stopped or self.failure(error)
        cut = self._cut
        if error and not cut:
            cut = Cut.TOO_SLOW if error == pycurl.E_OPERATION_TIMEDOUT else Cut.BROKEN
        retry_after = self.curl.getinfo(pycurl.RETRY_AFTER) if status >= 300 else 0
        return Response(status, self._headers, body, cut, retry_after if retry_after > 0 else None)

    def _before_request(self, *_addresses: object) -> int:
        if self._sent or not self._watcher.may_send():
            self._stopped = DROPPED if self._sent else HELD_BACK
            return pycurl.PREREQFUNC_ABORT
        self._sent = True
        return pycurl.PREREQFUNC_OK

    def _header(self, line: bytes) -> None:
        name, _, value = line.partition(b":")
        if kept := _KEPT_HEADERS.get(name.lower()):
            self._headers[kept] = value.strip().decode("latin-1")
        elif name.startswith(b"HTTP/"):
            self._headers.clear()  # Those of an interim answer.
            self._watcher.heard()

    def _write(self, chunk: bytes) -> int | None:
        request = self._request
        if not self._size and request.media_types and media_type(self._headers) not in request.media_types:
            self._cut = Cut.WRONG_TYPE
        elif self._size + len(chunk) > request.max_bytes:
            self._cut = Cut.TOO_LARGE
        elif self._size > len(chunk) and self._getter.held_bytes > _MAX_HELD_BYTES:
            self._cut = Cut.NO_ROOM
        else:
            self._chunks.append(chunk)
            self._size += len(chunk)
            self._getter.take_in(len(chunk))
            return None
        return 0  # Ends the transfer.


class Getter:
    """Pass no guard only for endpoints that the operator set."""

    def __init__(
        self, *, guard: Guard | None, user_agent: str, timeout: float, connections: int, extra_roots: str = ""
    ) -> None:
        self._guard = guard
        self._user_agent = user_agent
        self._timeout = timeout
        self._loop = asyncio.get_running_loop()
        self._roots = Bundle(extra_roots)
        self._driver = Driver(self._finished, slice_seconds=_SLICE_SECONDS)
        self._driver.multi.setopt(pycurl.M_MAXCONNECTS, connections)
        self._busy: dict[pycurl.Curl, _Transfer] = {}
        self._idle: list[_Transfer] = []
        self._busy_until = 0.0
        self.held_bytes = 0

    @property
    def is_crowded(self) -> bool:
        """Whether more requests would have the loop do little but decompress, or leave bodies no room."""
        return time.monotonic() < self._busy_until - _BURST_SECONDS or self.held_bytes > _MAX_HELD_BYTES // 8

    def take_in(self, size: int) -> None:
        self.held_bytes += size
        self._busy_until = max(self._busy_until, time.monotonic()) + size / _BYTES_A_SECOND

    def get(self, request: Get, watcher: Watcher) -> asyncio.Future[Response | Failure]:
        done: asyncio.Future[Response | Failure] = self._loop.create_future()
        transfer = self._idle.pop() if self._idle else self._new_transfer()
        try:
            transfer.begin(request, watcher, done)
        except (ValueError, pycurl.error):
            self._idle.append(transfer)
            done.set_result(BAD_URL)
            return done
        self._busy[transfer.curl] = transfer
        self._driver.start(transfer.curl)
        return done

    @contextmanager
    def holding(self, response: Response) -> Iterator[None]:
        """Counts a body that waits to be read against the memory that bodies may take."""
        self.held_bytes += len(response.body)
        try:
            yield
        finally:
            self.held_bytes -= len(response.body)

    def close(self) -> None:
        """Abandons requests in flight."""
        for curl in self._busy:
            self._driver.multi.remove_handle(curl)
        # Handles go last, since a connection closes through the handle that opened it.
        self._driver.close()
        for transfer in (*self._busy.values(), *self._idle):
            transfer.curl.close()
        self._roots.close()

    def _new_transfer(self) -> _Transfer:
        transfer = _Transfer(self, self._guard, self._roots, self._timeout)
        transfer.curl.setopt(pycurl.USERAGENT, self._user_agent)
        self._driver.adopt(transfer.curl)
        return transfer

    def _finished(self, curl: pycurl.Curl, error: int) -> None:
        transfer = self._busy.pop(curl)
        result = transfer.end(error)
        self._idle.append(transfer)
        if not transfer.done.cancelled():
            transfer.done.set_result(result)
