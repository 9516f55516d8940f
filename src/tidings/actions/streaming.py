"""Open streams."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tidings.actions.inboxes import Inboxes
from tidings.pipeline.core import Core


class Streams:
    def __init__(self, core: Core, inboxes: Inboxes) -> None:
        self._core = core

    def close(self) -> None:
        """Ends every stream."""


@asynccontextmanager
async def running(core: Core, inboxes: Inboxes) -> AsyncIterator[Streams]:
    yield Streams(core, inboxes)
