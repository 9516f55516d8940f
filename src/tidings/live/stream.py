"""One open stream: how far it has got, and its connection.

It has no task and no queue. While its connection is full it is given nothing, and what it missed is
read from the database later, so a slow reader holds one write at most.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Literal, Protocol

from tidings import clock

# A write ends with the event that passes this size.
WRITE_BYTES = 64 << 10

Ending = Literal["token_ended", "restart"]


class Event:
    """It is encoded once for each kind of connection, however many streams get it."""

    def __init__(self, position: int, name: bytes, json: bytes) -> None:
        self.position = position
        self.size = len(json)
        self._name = name
        self._json = json
        self._frame: bytes | None = None

    @cached_property
    def text(self) -> bytes:
        """As a server-sent event. Compact JSON holds no line break."""
        return b"id: %d\nevent: %b\ndata: %b\n\n" % (self.position, self._name, self._json)

    def frame(self, framing: Callable[[bytes], bytes]) -> bytes:
        """As a WebSocket message."""
        if self._frame is None:
            message = b'{"event":"%b","id":"%d","data":%b}' % (self._name, self.position, self._json)
            self._frame = framing(message)
        return self._frame


class Holder(Protocol):
    """Whose stream it is."""

    @property
    def app(self) -> int: ...
    @property
    def user_no(self) -> int: ...
    @property
    def token(self) -> int: ...
    @property
    def expires_at(self) -> int: ...


class Keeper(Protocol):
    """Is told what happens to streams."""

    def drained(self, stream: "Stream") -> None: ...
    def closed(self, stream: "Stream") -> None: ...
    def acknowledged(self, stream: "Stream", position: int) -> None: ...


class Stream(asyncio.Protocol, ABC):
    __slots__ = (
        *("_head", "client", "full_since", "greeted", "holder", "is_live"),
        *("keep_alive_at", "keeper", "position", "transport"),
    )

    keeper: Keeper
    transport: asyncio.Transport

    def __init__(self, holder: Holder, client: str | None, position: int | None, head: bytes) -> None:
        """`head` is that of the HTTP reply. It goes with the first write, once the start is fixed."""
        self.holder = holder
        self.client = client
        # It has been sent all up to here. Negative until it is known where a new one starts.
        self.position = -1 if position is None else position
        # Whether it has caught up, and gets news as it comes.
        self.is_live = False
        # Whether it has been told the unread count.
        self.greeted = False
        self.full_since = 0
        self.keep_alive_at = 0
        self._head = head

    @abstractmethod
    def send(self, events: list[Event]) -> None: ...

    @abstractmethod
    def _ping(self) -> bytes: ...

    @abstractmethod
    def _farewell(self, ending: Ending) -> bytes: ...

    def keep_alive(self) -> None:
        if not self._head:
            self._write(self._ping())

    def end(self, ending: Ending) -> None:
        self._write(self._farewell(ending))
        self._close()

    def drop(self) -> None:
        self.transport.abort()

    def pause_writing(self) -> None:
        self.full_since = clock.now()

    def resume_writing(self) -> None:
        self.full_since = 0
        self.keeper.drained(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self.keeper.closed(self)

    def _write(self, data: bytes) -> None:
        if self._head:
            data, self._head = self._head + data, b""
        if not self.transport.is_closing():
            self.transport.write(data)

    def _close(self) -> None:
        # Closing would wait for a reader who may never come.
        if self.transport.get_write_buffer_size():
            self.drop()
        else:
            self.transport.close()
