"""Users' tokens and accounts."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tidings.pipeline.accept import Acceptor
from tidings.pipeline.core import Core


class Identity:
    def __init__(self, core: Core, acceptor: Acceptor) -> None:
        self._core = core


@asynccontextmanager
async def running(core: Core, acceptor: Acceptor) -> AsyncIterator[Identity]:
    yield Identity(core, acceptor)
