"""Carries a process's `PubSub` to the others over Valkey, and notices whatever is lost on the way.

Each process numbers its envelopes, and sends an empty one when it has had nothing to say for a while. So a
listener knows of a gap within seconds, even if it was the sender's last message that went missing.
"""

import asyncio
import hmac
import logging
import secrets
from contextlib import aclosing, suppress
from typing import Any

import msgspec

from tidings.live.pubsub import PubSub
from tidings.live.valkey import Away, Valkey
from tidings.signing import Signer

log = logging.getLogger(__name__)

_CHANNEL = "news"
_HEARTBEAT = 2.0
_TAG_BYTES = 16
# Messages that may wait while Valkey is slow. Any more are dropped, as a gap.
_MOST_WAITING = 10_000
_SENDERS_KEPT = 1000


class _Envelope(msgspec.Struct, array_like=True):
    sender: int
    number: int
    messages: list[tuple[str, msgspec.Raw]]


_decode = msgspec.msgpack.Decoder(_Envelope).decode


class Bridge:
    def __init__(self, valkey: Valkey, pubsub: PubSub, signer: Signer) -> None:
        self._valkey = valkey
        self._pubsub = pubsub
        self._signer = signer
        self._id = secrets.randbits(62)
        self._number = 0
        self._waiting: list[tuple[str, Any]] = []
        self._woken = asyncio.Event()
        self._subscribed = asyncio.Event()
        self._last_numbers: dict[int, int] = {}
        self._closing = False
        self._tasks: list[asyncio.Task[None]] = []

    async def open(self) -> None:
        self._pubsub.forward = self._forward
        self._tasks = [asyncio.create_task(self._listen()), asyncio.create_task(self._send_always())]
        with suppress(TimeoutError):
            await asyncio.wait_for(self._subscribed.wait(), _HEARTBEAT)

    async def close(self) -> None:
        """Sends what waits."""
        self._pubsub.forward, self._closing = None, True
        self._woken.set()
        listening, sending = self._tasks
        await sending
        # Before Python 3.12 the client's `wait_for` may swallow a cancellation.
        while listening.cancel():
            await asyncio.wait([listening], timeout=0.05)

    def _forward(self, name: str, message: object) -> None:
        if len(self._waiting) >= _MOST_WAITING:
            self._waiting, self._number = [], self._number + 1
        self._waiting.append((name, message))
        self._woken.set()

    async def _send_always(self) -> None:
        while not self._closing or (self._waiting and not self._valkey.failing):
            with suppress(TimeoutError):
                async with asyncio.timeout(_HEARTBEAT):
                    await self._woken.wait()
            if not self._closing:
                self._woken.clear()
            if not await self._send() and not self._closing:
                await asyncio.sleep(_HEARTBEAT / 4)

    async def _send(self) -> bool:
        messages, self._waiting, self._number = self._waiting, [], self._number + 1
        try:
            packed = msgspec.msgpack.encode((self._id, self._number, messages))
            await self._valkey.publish(_CHANNEL, self._tag(packed) + packed)
        except Away:
            return False
        except (TypeError, ValueError, OverflowError):
            log.exception("bus messages cannot be encoded, and are dropped")
        return True

    async def _listen(self) -> None:
        while True:
            with suppress(Away):
                async with aclosing(self._valkey.subscribe(_CHANNEL, 3 * _HEARTBEAT)) as messages:  # type: ignore[type-var]
                    async for message in messages:
                        if message is None:
                            self._subscribed.set()
                            self._pubsub.note_gap()
                        else:
                            self._hear(message)
            # For as long as Valkey is away, every process looks to the database this often.
            self._pubsub.note_gap()
            await asyncio.sleep(_HEARTBEAT / 2)

    def _hear(self, message: bytes) -> None:
        tag, packed = message[:_TAG_BYTES], message[_TAG_BYTES:]
        try:
            if not hmac.compare_digest(tag, self._tag(packed)):
                raise msgspec.DecodeError("it is not signed by this install")
            envelope = _decode(packed)
            if envelope.sender != self._id:
                self._check_order(envelope)
                for name, each in envelope.messages:
                    self._pubsub.hear(name, each)
        except msgspec.DecodeError as error:
            log.warning("damaged bus message dropped", extra={"cause": str(error)})
            self._pubsub.note_gap()

    def _check_order(self, envelope: _Envelope) -> None:
        last = self._last_numbers.pop(envelope.sender, 0)
        self._last_numbers[envelope.sender] = envelope.number
        if len(self._last_numbers) > _SENDERS_KEPT:
            del self._last_numbers[next(iter(self._last_numbers))]
        if envelope.number != last + 1:
            self._pubsub.note_gap()

    def _tag(self, packed: bytes) -> bytes:
        return self._signer.digest("bus", packed)[:_TAG_BYTES]
