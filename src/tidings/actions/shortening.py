"""Short links."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tidings.pipeline.core import Core


class Shortener:
    def __init__(self, core: Core) -> None:
        self._core = core


@asynccontextmanager
async def running(core: Core) -> AsyncIterator[Shortener]:
    yield Shortener(core)
