"""uvicorn, as the server runs it."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

import uvicorn

from tidings.api.asgi import Application
from tidings.api.call import Message
from tidings.api.shortcut import ShortcutProtocol

_PATIENCE = 10
# Where the system has them: give up on a client that has acknowledged nothing for a minute, and keep the
# kernel from holding megabytes for one that does not read.
_STREAM_OPTIONS = [
    (getattr(socket, name), value)
    for name, value in (("TCP_USER_TIMEOUT", 60_000), ("TCP_NOTSENT_LOWAT", 128 << 10))
    if hasattr(socket, name)
]


class _JoiningTransport:
    """Sends a reply's head and body in one packet. As two, they cost a fifth of a small request."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._call_soon = asyncio.get_running_loop().call_soon
        self._held: bytes | None = None
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write_whole(self, reply: bytes) -> None:
        if self._held is None:
            self._transport.write(reply)
        else:
            self.write(reply)

    def write(self, data: bytes) -> None:
        if self._held is None:
            self._held = data
            self._call_soon(self.flush)
        else:
            held, self._held = self._held, None
            self._transport.write(held + data)

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def flush(self) -> None:
        if self._held is not None and not self.is_closing():
            self.write(b"")


class _Protocol(ShortcutProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, _JoiningTransport(transport)))
        # This is each scope's `state`, where `hand_over` finds the connection.
        self.app_state = {"transport": transport}

    def _unsupported_upgrade_warning(self) -> None:
        """A WebSocket's handshake is a request like any other, up to `hand_over`."""


def hand_over(scope: Message, successor: asyncio.Protocol) -> asyncio.Transport | None:
    """Takes a request's connection from uvicorn, unless it has closed, before anything is answered.

    An open stream then keeps no task, parser or request, and writes to it need no turn of the event loop.
    The successor is told to pause as soon as a write does not go out whole.
    """
    transport: asyncio.Transport = scope["state"]["transport"]
    if transport.is_closing():
        return None
    protocol = cast(_Protocol, transport.get_protocol())
    cast(_JoiningTransport, protocol.transport).flush()
    protocol.flow.resume_reading()
    # With an error, uvicorn lets go of the connection and does not close it.
    protocol.connection_lost(ConnectionAbortedError())
    transport.set_protocol(successor)
    transport.set_write_buffer_limits(0)
    for option, value in _STREAM_OPTIONS:
        with suppress(OSError):  # An older kernel, or a connection that has just been reset.
            transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, option, value)
    return transport


class Listener(uvicorn.Server):
    def __init__(self, application: Application) -> None:
        config = uvicorn.Config(
            application,
            http=_Protocol,
            ws="none",
            interface="asgi3",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=4096,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_PATIENCE,
        )
        super().__init__(config)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        # uvicorn would raise the signal again as it ends, before the workers have drained.
        yield
