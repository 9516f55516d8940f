"""A libcurl handle as every outbound request needs it: guarded, with no proxy, and with our roots."""

import enum
import socket
from typing import Any

import msgspec
import pycurl

from tidings.net.guard import Guard
from tidings.net.trust import Bundle

_CONNECT_TIMEOUT = 10.0


class Fault(enum.Enum):
    REFUSED = enum.auto()  # By the guard, or as a URL that cannot be requested.
    UNSENT = enum.auto()
    UNANSWERED = enum.auto()  # The server may have acted on it.


class Failure(msgspec.Struct, frozen=True, gc=False):
    fault: Fault
    # Our own words: libcurl's may quote the URL.
    reason: str


BAD_URL = Failure(Fault.REFUSED, "The URL cannot be requested")
_NOT_PUBLIC = Failure(Fault.REFUSED, "The address is not public, and `[network] allow` does not list it")
_WHY_UNSENT = {
    pycurl.E_COULDNT_RESOLVE_HOST: "The host name was not found",
    pycurl.E_OPERATION_TIMEDOUT: "Connecting timed out",
    pycurl.E_PEER_FAILED_VERIFICATION: "The server's certificate is not trusted; see `[network] ca_file`",
    pycurl.E_SSL_CONNECT_ERROR: "The TLS handshake failed",
}
_E_HTTP2, _E_HTTP2_STREAM = 16, 92
CONNECTION_LOST = {pycurl.E_SEND_ERROR, pycurl.E_RECV_ERROR, pycurl.E_GOT_NOTHING, _E_HTTP2, _E_HTTP2_STREAM}


class _LentSocket(socket.socket):
    """pycurl duplicates the descriptor and drops this object without closing it."""

    def __del__(self) -> None:
        self.close()


class Handle:
    """Used again and again. A subclass holds the current request, and resets the guard's two verdicts."""

    def __init__(self, guard: Guard | None, roots: Bundle, timeout: float) -> None:
        self._guard = guard
        self._timeout = timeout
        self.permitted = self.refused = False
        self.curl = curl = pycurl.Curl()
        if guard is not None:
            curl.setopt(pycurl.OPENSOCKETFUNCTION, self._open_socket)
        # Redirects, cookies and .netrc are off unless asked for. Proxies from the environment are not.
        curl.setopt(pycurl.PROXY, "")
        curl.setopt(pycurl.PROTOCOLS, pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS)
        curl.setopt(pycurl.NOSIGNAL, 1)
        curl.setopt(pycurl.TIMEOUT_MS, int(timeout * 1000))
        curl.setopt(pycurl.CONNECTTIMEOUT_MS, int(_CONNECT_TIMEOUT * 1000))
        curl.setopt(pycurl.TCP_KEEPALIVE, 1)
        curl.setopt(pycurl.CAINFO, roots.path)
        # With a folder of roots as well, libcurl parses the file again for each connection.
        curl.unsetopt(pycurl.CAPATH)

    def failure(self, error: int) -> Failure:
        """Why there is no answer, from libcurl's error code."""
        if self.refused and not self.permitted:
            return _NOT_PUBLIC
        if not self.curl.getinfo(pycurl.REQUEST_SIZE):
            if error in (pycurl.E_URL_MALFORMAT, pycurl.E_UNSUPPORTED_PROTOCOL):
                return BAD_URL
            return Failure(Fault.UNSENT, _WHY_UNSENT.get(error, "Could not connect"))
        if error == pycurl.E_OPERATION_TIMEDOUT:
            return Failure(Fault.UNANSWERED, f"No answer within {self._timeout:g} s")
        if error in CONNECTION_LOST:
            return Failure(Fault.UNANSWERED, "The connection closed before an answer")
        return Failure(Fault.UNANSWERED, "The answer was not valid HTTP")

    def _open_socket(self, _purpose: int, address: Any) -> socket.socket | int:
        if self._guard is None or not self._guard.permits(address.addr[0]):
            self.refused = True
            return pycurl.SOCKET_BAD
        self.permitted = True
        try:
            return _LentSocket(address.family, address.socktype, address.protocol)
        except OSError:
            return pycurl.SOCKET_BAD
