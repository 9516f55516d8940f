"""The providers that this process knows, and if it is a worker, a running worker for each.

Those that are set through the API come and go, here or in another process.
"""

import asyncio
import logging
from typing import Any

from tidings.apps import store as apps
from tidings.errors import Invalid
from tidings.pipeline.core import Core
from tidings.pipeline.dispatch.announcer import Announcer
from tidings.pipeline.dispatch.vitals import Vitals
from tidings.pipeline.dispatch.worker import Worker
from tidings.providers import registry, store
from tidings.providers.registry import Configured
from tidings.providers.webhook import Webhook

log = logging.getLogger(__name__)

_PATIENCE = 10


class Fleet:
    def __init__(self, core: Core, providers: list[tuple[int | None, Configured]]) -> None:
        """Takes each with its app, or with None if it serves all."""
        self._core = core
        self._works = core.settings.has_role("worker")
        self.providers: dict[tuple[int | None, str], Configured] = {}
        self.workers: list[Worker] = []
        # Those of the settings file, which the API cannot change.
        self.fixed = {(app, provider.name) for app, provider in providers}
        # The sections of the others, as they were when each was started or found not to pass.
        self._sections: dict[tuple[int, str], dict[str, Any]] = {}
        # Held from checking a change to the providers until it is both stored and running.
        self.changing = asyncio.Lock()
        for app, provider in providers:
            self._start(app, provider)
        webhook = next(p.provider for app, p in providers if app is None and p.type == "webhook")
        assert isinstance(webhook, Webhook)
        self.announcer = Announcer(core, webhook) if self._works else None
        self.vitals = Vitals(core.pubsub, self.workers, self.announcer.failures if self.announcer else {})

    async def replace(self, app: int, section: dict[str, Any], provider: Configured) -> None:
        """The old one's route stays until the new one has started, so what is sent meanwhile waits."""
        await self._stop(app, provider.name)
        self._sections[app, provider.name] = section
        self._start(app, provider)

    async def remove(self, app: int, name: str) -> None:
        self._core.routes.remove(app, name)
        self._sections.pop((app, name), None)
        await self._stop(app, name)

    async def follow_database(self) -> None:
        """One that no longer passes, say after a change to `[network] allow`, must not stop other apps."""
        core = self._core
        async with self.changing:
            stored, known = await core.database.read(
                lambda tx: (store.load(tx, core.signer), apps.list_apps(tx))
            )
            names = {app.id: app.name for app in known}
            for key in self._sections.keys() - {(app, name) for app, name, _ in stored} - self.fixed:
                await self.remove(*key)
            for app, name, section in stored:
                if self._sections.get((app, name)) == section:
                    continue
                try:
                    if not self.fixed.isdisjoint({(app, name), (None, name)}):
                        raise Invalid("The settings file now has a provider of that name.")
                    provider = registry.configure(name, section, core.settings, core.signer, app=names[app])
                    await self.replace(app, section, provider)
                except Invalid as error:
                    self._sections[app, name] = section
                    details = {"app": names[app], "provider": name, "cause": error.detail}
                    log.error("a provider that was set through the API is not started", extra=details)

    async def drain(self) -> None:
        if self.announcer:
            await self.announcer.close()
        async with self.changing:
            await asyncio.gather(*(self._stop(*key) for key in list(self.providers)))

    def _start(self, app: int | None, provider: Configured) -> None:
        self._core.routes.put(app, provider)
        self.providers[app, provider.name] = provider
        if self._works:
            self.workers.append(Worker(self._core, app, provider))

    async def _stop(self, app: int | None, name: str) -> None:
        for worker in [w for w in self.workers if (w.app, w.configured.name) == (app, name)]:
            await worker.drain(_PATIENCE)
            self.workers.remove(worker)
        if (provider := self.providers.pop((app, name), None)) and not self._works:
            await provider.provider.close()
