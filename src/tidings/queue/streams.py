"""The carrier on Valkey Streams. Each lane that is on offer has a stream, and workers are its consumer group.

The group gives each offer to one worker, so a small send wakes one and not all. Nothing is acknowledged,
because the database's lease is what guards the work. A stream goes with its last offer, or soon after.
"""

import asyncio
import logging
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tidings.live.pubsub import PubSub, Subject
from tidings.live.valkey import Away, Valkey
from tidings.queue.lanes import Lane

log = logging.getLogger(__name__)

# The keys of lanes whose streams have a new offer.
_OFFERED: Subject[list[str]] = Subject("lanes", list[str])

# A sweep finds the lane by then.
_LIFETIME = 5000
_OFFERS_KEPT = 16

_OFFER = """
if redis.call('TYPE', KEYS[1]).ok ~= 'stream' then redis.call('DEL', KEYS[1]) end
redis.pcall('XGROUP', 'CREATE', KEYS[1], 'workers', '0', 'MKSTREAM')
redis.call('XADD', KEYS[1], 'MAXLEN', ARGV[2], '*', 'lane', ARGV[1])
redis.call('PEXPIRE', KEYS[1], ARGV[3])
"""
# Returns nothing, the offer's fields, or 0 if the key is not such a stream.
_TAKE = """
if redis.call('EXISTS', KEYS[1]) == 0 then return nil end
local read = redis.pcall('XREADGROUP', 'GROUP', 'workers', ARGV[1],
    'COUNT', 1, 'NOACK', 'STREAMS', KEYS[1], '>')
if not read then return nil end
if read.err then redis.call('DEL', KEYS[1]) return 0 end
local offer = read[1][2][1]
redis.call('XDEL', KEYS[1], offer[1])
if redis.call('XLEN', KEYS[1]) == 0 then redis.call('DEL', KEYS[1]) end
return offer[2]
"""


class Streams:
    """A `bus.Carrier`."""

    def __init__(self, valkey: Valkey, pubsub: PubSub) -> None:
        self._valkey = valkey
        self._pubsub = pubsub
        self._consumer = secrets.token_hex(8)
        self._wants: Callable[[Lane], bool] = lambda _: False
        self._give: Callable[[Lane], None] = lambda _: None
        self._to_offer: set[Lane] = set()
        self._to_take: set[Lane] = set()
        self._working: asyncio.Task[None] | None = None
        self._closed = False
        pubsub.listen(_OFFERED, self._heard)

    def attach(self, wants: Callable[[Lane], bool], give: Callable[[Lane], None]) -> None:
        self._wants, self._give = wants, give

    def offer(self, lane: Lane) -> None:
        if not self._closed:
            self._to_offer.add(lane)
            self._start()

    async def close(self) -> None:
        self._closed = True
        self.attach(lambda _: False, lambda _: None)
        if self._working:
            await self._working

    def _heard(self, keys: list[str]) -> None:
        self._to_take.update(filter(self._wants, map(Lane.parse, keys)))
        if self._to_take:
            self._start()

    def _start(self) -> None:
        self._working = self._working or asyncio.create_task(self._work())

    async def _work(self) -> None:
        try:
            while self._to_offer or self._to_take:
                offers, takes = list(self._to_offer), list(self._to_take)
                self._to_offer, self._to_take = set(), set()
                with suppress(Away):  # Workers also sweep the database.
                    await self._exchange(offers, takes)
        finally:
            self._working = None

    async def _exchange(self, offers: list[Lane], takes: list[Lane]) -> None:
        commands: list[tuple[Any, ...]] = [
            ("EVAL", _TAKE, 1, self._key(lane), self._consumer) for lane in takes
        ]
        commands += [
            ("EVAL", _OFFER, 1, self._key(lane), lane.key, _OFFERS_KEPT, _LIFETIME) for lane in offers
        ]
        replies = await self._valkey.run(commands)
        if offers:
            self._pubsub.tell_others(_OFFERED, [lane.key for lane in offers])
        for lane, reply in zip(takes, replies, strict=False):
            if reply is not None:
                if reply != [b"lane", lane.key.encode()]:
                    log.warning("damaged bus message dropped", extra={"provider": lane.provider})
                self._give(lane)

    def _key(self, lane: Lane) -> str:
        return f"{self._valkey.prefix}lane:{lane.key}"
