"""Thousands of open streams on one epoll. It keeps the bytes, and parses them once the clock has stopped."""

import base64
import os
import re
import select
import socket
import time
from collections.abc import Callable, Mapping, Sequence

from bench.checks import require
from bench.processes import LOOPBACK

_PATIENCE = 60
_MARK = b"Order ~"
_TAG = re.compile(_MARK + rb"(\w+)~")


def request(path: str, headers: Mapping[str, str], *, websocket: bool = False) -> bytes:
    if websocket:
        key = base64.b64encode(os.urandom(16)).decode()
        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
        headers = {**headers, **upgrade, "Sec-WebSocket-Key": key}
    lines = "".join(f"{name}: {value}\r\n" for name, value in {"Host": LOOPBACK, **headers}.items())
    return f"GET {path} HTTP/1.1\r\n{lines}\r\n".encode()


class Listeners:
    def __init__(self, port: int) -> None:
        self._port = port
        self._poll = select.epoll()
        self._sockets: dict[int, socket.socket] = {}
        self._unsent: dict[int, bytes] = {}
        self._received: dict[int, list[bytes]] = {}
        self._answered = 0
        self._messages = 0

    def connect(self, requests: Sequence[bytes]) -> None:
        """All at once. Returns when each has been answered."""
        for each in requests:
            connection = socket.socket()
            connection.setblocking(False)
            connection.connect_ex((LOOPBACK, self._port))
            number = connection.fileno()
            self._sockets[number], self._unsent[number], self._received[number] = connection, each, []
            self._poll.register(number, select.EPOLLOUT)
            if len(self._sockets) % 100 == 0:
                self._read(0)
        self._read_until("every stream to open", lambda: self._answered == len(self._sockets))
        for first, *_ in self._received.values():
            require(first[9:12] in (b"200", b"101"), f"A stream was refused: {first[:500]!r}")

    def wait_for(self, messages: int) -> None:
        """Until each has had so many in all, on average. `tags` tells whether each got its own."""
        self._read_until(f"{messages} messages each", lambda: self._messages >= messages * len(self._sockets))

    def received(self) -> list[bytes]:
        return [b"".join(chunks) for chunks in self._received.values()]

    def tags(self) -> set[tuple[bytes, ...]]:
        """The different sequences of messages that the streams got."""
        return {tuple(_TAG.findall(data)) for data in self.received()}

    def close(self) -> None:
        self._poll.close()
        for connection in self._sockets.values():
            connection.close()

    def _read_until(self, what: str, done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE
        while not done():
            require(time.monotonic() < deadline, f"Gave up after {_PATIENCE} s waiting for {what}")
            self._read(1)

    def _read(self, timeout: float) -> None:
        for number, _ in self._poll.poll(timeout):
            if number in self._unsent:
                self._sockets[number].sendall(self._unsent.pop(number))
                self._poll.modify(number, select.EPOLLIN)
                continue
            data, chunks = self._sockets[number].recv(65_536), self._received[number]
            require(data, "A stream was closed")
            self._answered += not chunks
            # With the end of the last read, in case that cut a mark in two.
            self._messages += (chunks[-1][1 - len(_MARK) :] + data if chunks else data).count(_MARK)
            chunks.append(data)
