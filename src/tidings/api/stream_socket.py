"""A stream over WebSocket. The `websockets` library does the handshake and the frames, with no I/O."""

from websockets.datastructures import Headers
from websockets.frames import Close, CloseCode, Frame, Opcode
from websockets.http11 import Request
from websockets.protocol import Protocol, Side, State
from websockets.server import ServerProtocol

from tidings import inputs
from tidings.api import stream_access
from tidings.api.call import Call
from tidings.errors import Invalid, Malformed, TidingsError
from tidings.inputs import Input
from tidings.live.stream import Ending, Event, Stream

_MAX_MESSAGE = 1024
# A close frame has room for no more.
_MAX_REASON = 123
_HANDSHAKE = (b"connection", b"upgrade", b"sec-websocket-key", b"sec-websocket-version")
_CLOSES: dict[Ending, Close] = {
    "token_ended": Close(4401, "The user token has expired or been ended."),
    "restart": Close(CloseCode.SERVICE_RESTART, "Connect again."),
}
_PING = Frame(Opcode.PING, b"").serialize(mask=False)


class _Acknowledgement(Input):
    ack: str


class SocketStream(Stream):
    __slots__ = ("_message", "_reader")

    def __init__(self, call: Call, client: str | None, position: int | None) -> None:
        super().__init__(call.caller, client, position, _handshake(call))
        # Made when the client first speaks.
        self._reader: Protocol | None = None
        self._message = b""

    def send(self, events: list[Event]) -> None:
        self._write(b"".join([event.frame(_text_frame) for event in events]))

    def pause_writing(self) -> None:
        super().pause_writing()
        # Or a client that pings and never reads would pile up pongs.
        self.transport.pause_reading()

    def resume_writing(self) -> None:
        super().resume_writing()
        self.transport.resume_reading()

    def data_received(self, data: bytes) -> None:
        reader = self._reader = self._reader or Protocol(Side.SERVER, state=State.OPEN, max_size=_MAX_MESSAGE)
        reader.receive_data(data)
        try:
            for frame in reader.events_received():
                if isinstance(frame, Frame) and frame.opcode in (Opcode.TEXT, Opcode.BINARY, Opcode.CONT):
                    self._message += frame.data
                    if frame.fin:
                        self._acknowledge()
        except TidingsError as error:
            reason = error.detail.encode(errors="replace")[:_MAX_REASON].decode(errors="ignore")
            reader.fail(CloseCode.POLICY_VIOLATION, reason)
        if replies := reader.data_to_send():
            self._write(b"".join(replies))
        if reader.close_expected():
            self._close()

    def _acknowledge(self) -> None:
        message, self._message = self._message, b""
        position = stream_access.position_of("ack", inputs.decode(message, _Acknowledgement).ack)
        if self.client is None:
            raise Invalid("`ack` needs a socket that was opened with `client`.")
        self.keeper.acknowledged(self, position)

    def _ping(self) -> bytes:
        return _PING

    def _farewell(self, ending: Ending) -> bytes:
        return Frame(Opcode.CLOSE, _CLOSES[ending].serialize()).serialize(mask=False)


def _text_frame(message: bytes) -> bytes:
    return Frame(Opcode.TEXT, message).serialize(mask=False)


def _handshake(call: Call) -> bytes:
    given = {
        name.decode(): call.headers[name].decode("latin-1") for name in _HANDSHAKE if name in call.headers
    }
    protocol = ServerProtocol()
    reply = protocol.accept(Request("/", Headers(given)))
    if protocol.handshake_exc:
        raise Malformed(
            f"This is not a WebSocket handshake: {protocol.handshake_exc}. A proxy must pass on `Upgrade` "
            "and `Connection`."
        )
    if stream_access.SUBPROTOCOL in stream_access.offered_subprotocols(call):
        reply.headers["Sec-WebSocket-Protocol"] = stream_access.SUBPROTOCOL
    return reply.serialize()
