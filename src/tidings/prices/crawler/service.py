"""The crawler, as the server starts it and as handlers reach it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tidings.pipeline.core import Core


class Crawler:
    def __init__(self, core: Core) -> None:
        self._core = core


@asynccontextmanager
async def running(core: Core) -> AsyncIterator[Crawler]:
    yield Crawler(core)
