"""The crawler, as the server starts it and as handlers reach it."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from tidings.pipeline.core import Core
from tidings.prices.crawler import reading_once
from tidings.prices.crawler.dispatcher import Dispatcher
from tidings.prices.sources.contract import Finding, failed

# Within the time for which the SDK waits.
_PATIENCE_SECONDS = 25
_LOOK_SECONDS = 0.25


class Crawler:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._waiting: dict[int, asyncio.Event] = {}
        core.pubsub.listen(reading_once.READY, self._on_ready)

    async def read(self, url: str) -> Finding:
        """Has it fetched once, by whichever process holds its host, and stores nothing of it."""
        database, number = self._core.database, -1 - secrets.randbits(62)
        ready = self._waiting[number] = asyncio.Event()
        try:
            await database.write(reading_once.send, self._core, number, url)
            async with asyncio.timeout(_PATIENCE_SECONDS):
                while not (finding := await database.glance(reading_once.result, number)):
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_LOOK_SECONDS):
                            await ready.wait()
                    ready.clear()
                return finding
        except TimeoutError:
            return failed(
                f"It was not read within {_PATIENCE_SECONDS} s: the host is slow or resting, or no crawler "
                "serves its zone. `tidings prices hosts` shows which."
            )
        finally:
            del self._waiting[number]
            await database.write(reading_once.clear_away, number)

    def _on_ready(self, number: int) -> None:
        if ready := self._waiting.get(number):
            ready.set()


@asynccontextmanager
async def running(core: Core) -> AsyncIterator[Crawler]:
    """A process without the role only leaves work, for those that have it."""
    dispatcher = Dispatcher(core) if core.settings.has_role("crawler") else None
    try:
        yield Crawler(core)
    finally:
        if dispatcher:
            await dispatcher.close()
