"""The other end of every device. It notes each request that it accepts, as it arrives."""

import asyncio
import time
from collections.abc import Callable
from sys import intern

import httptools
import msgspec

from chaos.evidence import Arrival
from chaos.proxy import HOST

_ANSWER = b"HTTP/1.1 %d -\r\ncontent-type: application/json\r\ncontent-length: 28\r\n\r\n" + (
    b'{"id":"1","event":"message"}'
)
_SLOW_SECONDS = 0.03


class _Data(msgspec.Struct):
    id: str
    user: str
    title: str
    body: str | None


class _Body(msgspec.Struct):
    """A webhook's has `data`, and a chat message's the others."""

    data: _Data | None = None
    topic: str = ""
    title: str = ""
    message: str = ""


_decode = msgspec.json.Decoder(_Body).decode


class Receiver:
    """A webhook's path is /MANNER/DEVICE."""

    def __init__(self, arrivals: list[Arrival]) -> None:
        self.arrivals = arrivals
        self.urls: list[str] = []
        self._failed: set[tuple[bytes, bytes]] = set()
        self._traps: dict[asyncio.Future[int], Callable[[int], bool]] = {}
        self._servers: list[asyncio.Server] = []

    async def start(self, origins: int) -> None:
        for _ in range(origins):
            loop = asyncio.get_running_loop()
            self._servers.append(await loop.create_server(lambda: _Connection(self), HOST, 0, backlog=4096))
            self.urls.append(f"http://{HOST}:{self._servers[-1].sockets[0].getsockname()[1]}")

    def close(self) -> None:
        for server in self._servers:
            server.close()

    async def catch(self, wanted: Callable[[int], bool], seconds: float) -> int | None:
        """Leaves the next webhook of a wanted process neither taken nor answered, and returns the process."""
        self._traps[caught := asyncio.get_running_loop().create_future()] = wanted
        await asyncio.wait([caught], timeout=seconds)
        self._traps.pop(caught, None)
        return caught.result() if caught.done() else None

    def answer(self, path: bytes, headers: dict[bytes, bytes], content: bytes) -> int | None:
        body, sender, now = _decode(content), int(headers[b"sender"]), time.monotonic()
        if (data := body.data) is None:
            title = body.title or body.message
            self.arrivals.append(Arrival(title, body.topic, f"{body.topic}-chat", "", "", sender, now))
            return 200
        _, manner, device = path.split(b"/")
        delivery = headers[b"webhook-id"]
        if manner == b"refuses":
            return 413
        for caught, wanted in self._traps.items():
            # Only one that is sure to be owed, whatever is cancelled.
            if not caught.done() and data.title.startswith("plain") and wanted(sender):
                caught.set_result(sender)
                return None
        if manner == b"flaky" and (delivery, device) not in self._failed:
            self._failed.add((delivery, device))
            return 500
        members = tuple(line.removeprefix("- ") for line in (data.body or "").splitlines())
        names = map(intern, (data.title, data.user, device.decode(), data.id))
        self.arrivals.append(Arrival(*names, delivery.decode(), sender, now, members))
        return 200


class _Connection(asyncio.Protocol):
    def __init__(self, receiver: Receiver) -> None:
        self._receiver = receiver
        self.data_received = httptools.HttpRequestParser(self).feed_data

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._transport = transport

    def on_message_begin(self) -> None:
        self._path, self._headers, self._body = b"", {}, b""

    def on_url(self, part: bytes) -> None:
        self._path += part

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.lower()] = value

    def on_body(self, part: bytes) -> None:
        self._body += part

    def on_message_complete(self) -> None:
        if (status := self._receiver.answer(self._path, self._headers, self._body)) is None:
            return
        answer = _ANSWER % status
        if self._path.startswith(b"/slow/"):
            asyncio.get_running_loop().call_later(_SLOW_SECONDS, self._write, answer)
        else:
            self._write(answer)

    def _write(self, answer: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(answer)
