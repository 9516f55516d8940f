"""The running workers, one for each provider. Providers that are set through the API come and go."""

import asyncio

from tidings.pipeline.core import Core
from tidings.pipeline.dispatch.announcer import Announcer
from tidings.pipeline.dispatch.worker import Worker
from tidings.providers.registry import Configured
from tidings.providers.webhook import Webhook

_PATIENCE = 10


class Fleet:
    def __init__(self, core: Core, providers: list[tuple[int | None, Configured]]) -> None:
        """Takes each with its app, or with None if it serves all."""
        self._core = core
        self.workers: list[Worker] = []
        # Those of the settings file, which the API cannot change.
        self.fixed = {(app, provider.name) for app, provider in providers}
        # Held from checking a change to the providers until it is both stored and running.
        self.changing = asyncio.Lock()
        for app, provider in providers:
            self.start(app, provider)
        webhook = next(p.provider for app, p in providers if app is None and p.type == "webhook")
        assert isinstance(webhook, Webhook)
        self.announcer = Announcer(core, webhook)

    def of_app(self, app: int) -> list[Worker]:
        return [worker for worker in self.workers if worker.app in (app, None)]

    def start(self, app: int | None, provider: Configured) -> None:
        self._core.routes.put(app, provider)
        self.workers.append(Worker(self._core, app, provider))

    async def stop(self, app: int, name: str) -> None:
        """Its route stays, so that what is sent meanwhile waits in its lanes."""
        for worker in [w for w in self.workers if (w.app, w.configured.name) == (app, name)]:
            await worker.drain(_PATIENCE)
            self.workers.remove(worker)

    async def drain(self) -> None:
        await self.announcer.close()
        async with self.changing:
            await asyncio.gather(*(worker.drain(_PATIENCE) for worker in self.workers))
