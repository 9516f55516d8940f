"""Times the tasks of a peer that sends from one shared list."""

import asyncio
import time
from collections.abc import Awaitable, Callable


async def seconds_for(keep_sending: Callable[[], Awaitable[None]], workers: int) -> float:
    started_at = time.monotonic()
    await asyncio.gather(*(keep_sending() for _ in range(workers)))
    return time.monotonic() - started_at
