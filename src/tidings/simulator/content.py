"""For simulators that serve documents: a body may be bytes, and need never end."""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tidings.simulator.base import Answer, T
from tidings.simulator.http1 import HttpSimulator, _Connection


@dataclass(frozen=True)
class Content(Answer):
    body: bytes = b""
    # Makes a body of unknown length, which is sent as fast as the client takes it, or a chunk each `pause`.
    stream: Callable[[], Iterator[bytes]] | None = None
    pause: float = 0


class ContentSimulator(HttpSimulator[T]):
    def _protocol(self) -> asyncio.Protocol:
        return _ContentConnection(self)


class _ContentConnection(_Connection):
    def _respond(self, answer: Answer, arrival: object = None) -> None:
        if not isinstance(answer, Content) or self._transport.is_closing():
            super()._respond(answer, arrival)
            return
        if answer.accepts:
            self._simulator.note(self._simulator.received, arrival)
        ending = {"connection": "close"} if answer.stream else {"content-length": str(len(answer.body))}
        lines = "".join(f"{name}: {value}\r\n" for name, value in {**answer.headers, **ending}.items())
        self._transport.write(
            f"HTTP/1.1 {answer.status or 200} Simulated\r\n{lines}\r\n".encode() + answer.body
        )
        if answer.stream:
            self._pour(answer.stream(), answer.pause)

    def _pour(self, chunks: Iterator[bytes], pause: float) -> None:
        if self._transport.is_closing():
            return
        loop = asyncio.get_running_loop()
        if self._transport.get_write_buffer_size():
            loop.call_later(0.001, self._pour, chunks, pause)
        elif chunk := next(chunks, None):
            self._transport.write(chunk)
            loop.call_later(pause, self._pour, chunks, pause)
        else:
            self._transport.close()
