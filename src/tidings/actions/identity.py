"""Users' tokens and accounts."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tidings.actions.tokens import Tokens
from tidings.pipeline.accept import Acceptor
from tidings.pipeline.core import Core


class Identity:
    def __init__(self, core: Core, acceptor: Acceptor) -> None:
        self.tokens = Tokens(core)


@asynccontextmanager
async def running(core: Core, acceptor: Acceptor) -> AsyncIterator[Identity]:
    yield Identity(core, acceptor)
