"""A stream as server-sent events."""

import random

from tidings.api.cors import Headers
from tidings.live.stream import Ending, Event, Holder, Stream

HEADERS: Headers = (
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-store, no-transform"),
    # Or nginx would hold events back.
    (b"x-accel-buffering", b"no"),
    (b"connection", b"close"),
)
_CHUNKED = b"transfer-encoding", b"chunked"
# Each client is told its own wait, so that a restart does not bring them all back in one moment.
_RETRY_MILLISECONDS = 1000, 5000


def _head(cors: Headers, *, chunked: bool) -> bytes:
    headers = (*HEADERS, *cors, _CHUNKED) if chunked else (*HEADERS, *cors)
    return b"HTTP/1.1 200 OK\r\n%b\r\n" % b"".join(b"%b: %b\r\n" % header for header in headers)


class EventStream(Stream):
    __slots__ = ("_chunked", "_id_ending")

    def __init__(
        self,
        holder: Holder,
        client: str | None,
        position: int | None,
        cors: Headers,
        proof: str,
        chunked: bool,
    ) -> None:
        """`proof` is added to every id. Only HTTP/1.0 is not `chunked`."""
        self._chunked = chunked
        self._id_ending = b"%b\nevent:" % proof.encode() if proof else None
        # With no blank line, which before the first id would make a strict client forget its last.
        retry = self._piece(b"retry: %d\n" % random.randint(*_RETRY_MILLISECONDS))
        super().__init__(holder, client, position, _head(cors, chunked=chunked) + retry)

    def send(self, events: list[Event]) -> None:
        text = b"".join([event.text for event in events])
        self._write(self._piece(text.replace(b"\nevent:", self._id_ending) if self._id_ending else text))

    def _ping(self) -> bytes:
        return self._piece(b":\n\n")

    def _farewell(self, ending: Ending) -> bytes:
        return b"0\r\n\r\n" if self._chunked else b""

    def _piece(self, text: bytes) -> bytes:
        return b"%x\r\n%b\r\n" % (len(text), text) if self._chunked else text
