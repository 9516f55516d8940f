"""Keeps what a process of a cluster holds in memory in step with what the others change."""

import asyncio

from tidings.apps import hooks
from tidings.pipeline.core import RECONFIGURED, Core
from tidings.pipeline.dispatch.fleet import Fleet
from tidings.queue import controls

# For a change whose process died before it could tell of it.
REFRESH_SECONDS = 10


class Mirror:
    def __init__(self, core: Core, fleet: Fleet) -> None:
        self._core = core
        self._fleet = fleet
        self._own_changes = 0
        self.outdated = asyncio.Event()
        core.bus.on_change = self._changed_here
        core.pubsub.listen(RECONFIGURED, lambda _: self.outdated.set())
        core.pubsub.on_gap.append(self.outdated.set)

    async def refresh(self) -> None:
        core = self._core
        before = self._own_changes, core.hooks
        stored, all_hooks = await core.database.read(lambda tx: (controls.load(tx), hooks.load(tx)))
        if before[0] != self._own_changes or before[1] is not core.hooks:
            self.outdated.set()  # What was read may be older than what is here.
            return
        braked = {brake.app for brake in stored.brakes - core.bus.controls.brakes}
        core.bus.adopt(stored)
        core.hooks = all_hooks
        for app in braked:
            core.interrupt(app)
        await self._fleet.follow_database()

    def _changed_here(self) -> None:
        self._own_changes += 1
        self._core.pubsub.tell_others(RECONFIGURED, None)
