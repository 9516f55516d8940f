"""The server's side of an HTTP/2 connection."""

import asyncio
from abc import ABC, abstractmethod
from typing import Any, cast

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import ProtocolError
from h2.settings import SettingCodes, Settings
from hyperframe.frame import GoAwayFrame

from tidings.simulator.base import Simulator

Headers = list[tuple[str, str]]


class Http2Connection(asyncio.Protocol, ABC):
    """Allows one stream until `allow_streams` is called, and says GOAWAY after `max_requests`."""

    def __init__(self, simulator: Simulator[Any], max_requests: int | None) -> None:
        self._owner = simulator
        self._requests_left = max_requests
        self._stream_limit = 1
        self._streams: dict[int, tuple[Headers, bytearray]] = {}
        self._reading = False
        self._h2 = H2Connection(
            H2Configuration(
                client_side=False,
                header_encoding="latin-1",
                validate_outbound_headers=False,
                normalize_outbound_headers=False,
            )
        )

    @abstractmethod
    def request_received(self, stream: int, headers: Headers, body: bytes) -> None: ...

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._owner.opened(self.transport)
        if transport.get_extra_info("ssl_object").selected_alpn_protocol() != "h2":
            self._owner.violations.append("not HTTP/2")
            self.transport.abort()
            return
        self._h2.local_settings = Settings(False, {SettingCodes.MAX_CONCURRENT_STREAMS: 1})
        self._h2.initiate_connection()
        # Past its limit h2 ends the connection. A real server refuses only the stream, as `_begin` does.
        self._h2.local_settings = Settings(False)
        self._flush()

    def connection_lost(self, exc: Exception | None) -> None:
        self._owner.closed(self.transport)

    def data_received(self, data: bytes) -> None:
        try:
            happened = self._h2.receive_data(data)
        except ProtocolError as error:
            self._owner.violations.append(f"HTTP/2: {error}")
            self.transport.abort()
            return
        if any(isinstance(event, events.ConnectionTerminated) for event in happened):
            self.transport.close()
            return
        cancelled = {event.stream_id for event in happened if isinstance(event, events.StreamReset)}
        for stream in cancelled:
            self._streams.pop(stream, None)
        self._reading = True
        for event in happened:
            if isinstance(event, events.RequestReceived) and event.stream_id not in cancelled:
                self._begin(event.stream_id, cast(Headers, event.headers))
            elif isinstance(event, events.DataReceived):
                self._h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                if event.stream_id in self._streams:
                    self._streams[event.stream_id][1].extend(event.data)
            elif isinstance(event, events.StreamEnded) and event.stream_id in self._streams:
                headers, body = self._streams[event.stream_id]
                self.request_received(event.stream_id, headers, bytes(body))
        self._reading = False
        self._flush()

    def allow_streams(self, limit: int) -> None:
        if limit != self._stream_limit:
            self._stream_limit = limit
            self._h2.update_settings({SettingCodes.MAX_CONCURRENT_STREAMS: limit})

    def is_open(self, stream: int) -> bool:
        return stream in self._streams and not self.transport.is_closing()

    def respond(self, stream: int, headers: Headers, body: bytes) -> None:
        del self._streams[stream]
        self._h2.send_headers(stream, headers, end_stream=not body)
        if body:
            self._h2.send_data(stream, body, end_stream=True)
        if not self._reading:
            self._flush()

    def _begin(self, stream: int, headers: Headers) -> None:
        if self._requests_left == 0:
            return
        if len(self._streams) >= self._stream_limit:
            self._h2.reset_stream(stream, ErrorCodes.REFUSED_STREAM)
            return
        self._streams[stream] = headers, bytearray()
        if self._requests_left is not None:
            self._requests_left -= 1
            if self._requests_left == 0:
                # Written by hand: after its own GOAWAY, h2 would not answer the streams that are open.
                goodbye = GoAwayFrame(last_stream_id=stream, additional_data=b'{"reason":"Shutdown"}')
                self.transport.write(self._h2.data_to_send() + goodbye.serialize())

    def _flush(self) -> None:
        if not self.transport.is_closing():
            self.transport.write(self._h2.data_to_send())
