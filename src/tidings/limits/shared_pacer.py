"""Holds all the workers of a cluster to one `rate`, by a token bucket in Valkey.

A worker draws only when it has something to send, and little at a time. Without Valkey it draws nothing, so
the provider's quota is kept and its lanes wait.
"""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from tidings.limits.pacer import Pacer

if TYPE_CHECKING:
    from tidings.live.valkey import Valkey

_WHILE_AWAY = 0.5

# Takes the rate a second, the burst and the amount wanted. Returns the microseconds until that amount is the
# caller's, which queues workers fairly. The key holds the time up to which the rate is spoken for.
_DRAW = """
local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
local each = 1e6 / ARGV[1]
local held = redis.pcall('GET', KEYS[1])
local till = math.max(type(held) == 'string' and tonumber(held) or 0, now) + ARGV[3] * each
local lifetime = math.ceil((till - now) / 1000) + 1
redis.call('SET', KEYS[1], string.format('%.0f', till), 'PX', lifetime)
return math.ceil(math.max(till - ARGV[2] * each - now, 0))
"""


class SharedPacer(Pacer):
    """The pacer that it extends is this worker's own ramp."""

    def __init__(
        self, rate: float, ramp_up: float, valkey: "Valkey", name: str, wake: Callable[[], None]
    ) -> None:
        super().__init__(rate, asyncio.get_running_loop().time(), ramp_up)
        self._valkey = valkey
        # A slow rate is spoken for hours ahead, which must not hold up the one that replaces it.
        self._key = f"{valkey.prefix}rate:{name}:{rate}"
        self._wake = wake
        self._drawn = 0
        self._drawing: asyncio.Task[None] | None = None

    def available(self, now: float) -> int:
        own = super().available(now)
        self._drawn = min(self._drawn, int(self._burst))
        if self._drawn < max(own, 1) and not self._drawing:
            self._drawing = asyncio.create_task(self._draw(max(own - self._drawn, int(self._step))))
        return min(own, max(self._drawn, 0))

    def spend(self, count: int) -> None:
        super().spend(count)
        self._drawn -= count

    async def _draw(self, amount: int) -> None:
        from tidings.live.valkey import Away  # An embedded server never loads the client.

        try:
            command = "EVAL", _DRAW, 1, self._key, self._full_rate, max(self._burst, amount), amount
            (wait,) = await self._valkey.run([command])
            await asyncio.sleep(wait / 1e6)
            self._drawn += amount
        except Away:
            await asyncio.sleep(_WHILE_AWAY)
        finally:
            self._drawing = None
        self._wake()
