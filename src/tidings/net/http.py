"""The one outbound HTTP client. It takes callbacks: a task or a future for each request costs too much."""

import asyncio
import enum
import socket
import time
from collections.abc import Callable
from typing import Any

import msgspec
import pycurl

from tidings.net.driver import Driver
from tidings.net.guard import Guard
from tidings.net.pools import Pool, Pools
from tidings.net.trust import Bundle

TIMEOUT = 15.0
CONNECT_TIMEOUT = 10.0
MAX_BODY_BYTES = 64 * 1024
_STREAMS_PER_CONNECTION = 100
_REQUESTS_PER_POOL = 128
_KEPT_AT_LEAST = 1000
_MAX_RESENDS = 2


class Reply(msgspec.Struct, gc=False):
    status: int
    body: bytes = b""
    retry_after: float | None = None
    # False when the body passed the cap, was cut off or came too slowly.
    whole: bool = True


class Fault(enum.Enum):
    REFUSED = enum.auto()  # By the guard, or as a URL that cannot be requested.
    UNSENT = enum.auto()
    UNANSWERED = enum.auto()  # The server may have acted on it.


class Failure(msgspec.Struct, frozen=True, gc=False):
    fault: Fault
    # Our own words: libcurl's may quote the URL.
    reason: str


Result = Reply | Failure
OnResult = Callable[[Result], None]

_NOT_PUBLIC = Failure(Fault.REFUSED, "The address is not public, and `[network] allow` does not list it")
_BAD_URL = Failure(Fault.REFUSED, "The URL cannot be requested")
_TURNED_AWAY = Failure(Fault.UNSENT, "The server keeps closing its connections")
_WHY_UNSENT = {
    pycurl.E_COULDNT_RESOLVE_HOST: "The host name was not found",
    pycurl.E_OPERATION_TIMEDOUT: "Connecting timed out",
    pycurl.E_PEER_FAILED_VERIFICATION: "The server's certificate is not trusted; see `[network] ca_file`",
    pycurl.E_SSL_CONNECT_ERROR: "The TLS handshake failed",
}
_E_HTTP2, _E_HTTP2_STREAM = 16, 92
_CONNECTION_LOST = {pycurl.E_SEND_ERROR, pycurl.E_RECV_ERROR, pycurl.E_GOT_NOTHING, _E_HTTP2, _E_HTTP2_STREAM}


class _LentSocket(socket.socket):
    """pycurl duplicates the descriptor and drops this object without closing it."""

    def __del__(self) -> None:
        self.close()


class _Transfer:
    """A libcurl handle, used again and again, and the state of its current request."""

    on_result: OnResult | None
    server: str
    started: float

    def __init__(self, guard: Guard | None, pool: Pool) -> None:
        self.guard = guard
        self.pool = pool
        self.clear()
        self.curl = pycurl.Curl()
        self.curl.setopt(pycurl.WRITEFUNCTION, self._write)
        if guard is not None:
            self.curl.setopt(pycurl.OPENSOCKETFUNCTION, self._open_socket)

    def clear(self) -> None:
        self.body = b""
        self.on_result = None
        self.permitted = self.refused = self.stale = False
        self.resends = 0

    def _write(self, chunk: bytes) -> int | None:
        if len(self.body) + len(chunk) > MAX_BODY_BYTES:
            return 0  # Ends the transfer.
        self.body += chunk
        return None

    def _open_socket(self, _purpose: int, address: Any) -> socket.socket | int:
        if self.guard is None or not self.guard.permits(address.addr[0]):
            self.refused = True
            return pycurl.SOCKET_BAD
        self.permitted = True
        try:
            return _LentSocket(address.family, address.socktype, address.protocol)
        except OSError:
            return pycurl.SOCKET_BAD


class HttpClient:
    """A client is guarded or it is not, so no guarded request can meet an unguarded connection.

    Pass no guard only for an endpoint that the operator set. `multiplexed` is for one that is known to
    speak HTTP/2, which gets a few connections however many requests are in flight.
    """

    def __init__(
        self,
        *,
        guard: Guard | None,
        concurrency: int,
        extra_roots: str = "",
        multiplexed: bool = False,
        timeout: float = TIMEOUT,
    ) -> None:
        self._guard = guard
        self._timeout = timeout
        self._loop = asyncio.get_running_loop()
        self._extra_roots = extra_roots
        self._roots: Bundle | None = None  # Not until the first request: many clients make none.
        self._transfers: dict[pycurl.Curl, _Transfer] = {}
        self._multiplexed = multiplexed
        self._pools = Pools(1 if multiplexed else -(-concurrency // _REQUESTS_PER_POOL))
        self._driver = Driver(self._finished)
        kept = max(2 * concurrency, _KEPT_AT_LEAST)
        self._driver.multi.setopt(pycurl.M_MAXCONNECTS, kept // len(self._pools.all))
        if multiplexed:
            # Or libcurl opens a connection for each request while a server allows a single stream. The
            # spare one takes over from a connection that is closing.
            connections = -(-concurrency // _STREAMS_PER_CONNECTION) + 1
            self._driver.multi.setopt(pycurl.M_MAX_HOST_CONNECTIONS, connections)

    def post(self, url: str, headers: list[str], body: bytes, on_result: OnResult) -> None:
        """Calls `on_result` once, from a later turn of the loop. Each header is a whole `Name: value`."""
        server = url[: url.find("/", len("https://"))]
        pool = self._pools.take(server)
        curl = pool.idle.pop() if pool.idle else self._new_handle(pool)
        try:
            curl.setopt(pycurl.URL, url)
        except (ValueError, pycurl.error):
            pool.idle.append(curl)
            self._pools.give_back(server, pool)
            self._loop.call_soon(on_result, _BAD_URL)
            return
        # No version of libcurl waits for a `100 Continue` before a body of up to 1 KB.
        curl.setopt(pycurl.HTTPHEADER, [*headers, "Expect:"] if len(body) > 1024 else headers)
        curl.setopt(pycurl.POSTFIELDS, body)
        transfer = self._transfers[curl]
        transfer.server, transfer.started, transfer.on_result = server, time.monotonic(), on_result
        self._driver.start(curl)

    def reconnect(self) -> None:
        """Later requests use new connections. Those in flight finish on theirs."""
        for transfer in self._transfers.values():
            transfer.stale = transfer.on_result is not None
        for pool in self._pools.all:
            pool.renew()

    def close(self) -> None:
        """Abandons requests in flight, without their callbacks."""
        for curl, transfer in self._transfers.items():
            if transfer.on_result is not None:
                self._driver.multi.remove_handle(curl)
            curl.unsetopt(pycurl.SHARE)
        # Handles go last, since a connection closes through the handle that opened it.
        for pool in self._pools.all:
            pool.connections.close()
        self._driver.close()
        while self._transfers:
            self._transfers.popitem()[0].close()
        if self._roots is not None:
            self._roots.close()

    def _new_handle(self, pool: Pool) -> pycurl.Curl:
        transfer = _Transfer(self._guard, pool)
        curl = transfer.curl
        self._transfers[curl] = transfer
        self._driver.adopt(curl)
        pool.attach(curl)
        # Redirects, cookies and .netrc are off unless asked for. Proxies from the environment are not.
        curl.setopt(pycurl.PROXY, "")
        curl.setopt(pycurl.PROTOCOLS, pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS)
        curl.setopt(pycurl.NOSIGNAL, 1)
        curl.setopt(pycurl.USERAGENT, "Tidings")
        curl.setopt(pycurl.TIMEOUT_MS, int(self._timeout * 1000))
        curl.setopt(pycurl.CONNECTTIMEOUT_MS, int(CONNECT_TIMEOUT * 1000))
        curl.setopt(pycurl.TCP_KEEPALIVE, 1)
        curl.setopt(pycurl.UPLOAD_BUFFERSIZE, 16 * 1024)  # The least. Each request in flight has one.
        # Waiting requests share one queue, so with many servers a dead one would hold up the rest.
        curl.setopt(pycurl.PIPEWAIT, self._multiplexed)
        self._roots = self._roots or Bundle(self._extra_roots)
        curl.setopt(pycurl.CAINFO, self._roots.path)
        # With a folder of roots as well, libcurl parses the file again for each connection.
        curl.unsetopt(pycurl.CAPATH)
        return curl

    def _finished(self, curl: pycurl.Curl, error: int) -> None:
        transfer = self._transfers[curl]
        status = curl.getinfo(pycurl.RESPONSE_CODE)
        result: Result
        if status >= 200:
            retry_after = (curl.getinfo(pycurl.RETRY_AFTER) or None) if status >= 300 else None
            result = Reply(status, transfer.body, retry_after, not error)
        else:
            result = self._failure(transfer, error)
            lost_unsent = result.fault is Fault.UNSENT and error in _CONNECTION_LOST
            worth_resending = result is _TURNED_AWAY or (lost_unsent and transfer.resends < _MAX_RESENDS)
            if worth_resending and self._resend(transfer):
                return
        if transfer.resends:
            curl.setopt(pycurl.TIMEOUT_MS, int(self._timeout * 1000))
        on_result, pool = transfer.on_result, transfer.pool
        assert on_result is not None
        if transfer.stale:
            pool.attach(curl)
        transfer.clear()
        pool.idle.append(curl)
        self._pools.give_back(transfer.server, pool)
        try:
            on_result(result)
        except Exception as exception:  # noqa: BLE001 - the other results of this turn must still be told.
            self._loop.call_exception_handler({"message": "An HTTP callback failed", "exception": exception})

    def _resend(self, transfer: _Transfer) -> bool:
        milliseconds_left = int((transfer.started + self._timeout - time.monotonic()) * 1000)
        if milliseconds_left <= 0:
            return False
        transfer.resends += 1
        transfer.curl.setopt(pycurl.TIMEOUT_MS, milliseconds_left)
        self._driver.start(transfer.curl)
        return True

    def _failure(self, transfer: _Transfer, error: int) -> Failure:
        if transfer.refused and not transfer.permitted:
            return _NOT_PUBLIC
        if not transfer.curl.getinfo(pycurl.REQUEST_SIZE):
            if error in (pycurl.E_URL_MALFORMAT, pycurl.E_UNSUPPORTED_PROTOCOL):
                return _BAD_URL
            return Failure(Fault.UNSENT, _WHY_UNSENT.get(error, "Could not connect"))
        # libcurl itself resends what a GOAWAY turned away, five times. Only its words say that it gave up.
        if self._multiplexed and transfer.curl.errstr_raw().startswith(b"Connection died, tried"):
            return _TURNED_AWAY
        if error == pycurl.E_OPERATION_TIMEDOUT:
            return Failure(Fault.UNANSWERED, f"No answer within {self._timeout:g} s")
        if error in _CONNECTION_LOST:
            return Failure(Fault.UNANSWERED, "The connection closed before an answer")
        return Failure(Fault.UNANSWERED, "The answer was not valid HTTP")
