"""Background duties. Each has a single-pass function, and `repeat` runs it until the server stops."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from tidings import clock
from tidings.errors import Unavailable
from tidings.inbox import buckets
from tidings.pipeline import rescue
from tidings.pipeline.claim import Crashed, reap
from tidings.pipeline.core import Core
from tidings.pipeline.dispatch.worker import Worker
from tidings.queue import outbox
from tidings.storage import rota, stalls
from tidings.storage.database import concurrent
from tidings.storage.transaction import Tx

log = logging.getLogger(__name__)

_take_turn = concurrent(rota.take_turn)

CREDIT_SECONDS = 30
_ASKS_SECONDS = 5
_MERGE_ROWS = 4000
# With this many buckets waiting, reads start to suffer, and merging stops giving way to sending.
_FAR_BEHIND = 64
_GIVES_WAY = 19


async def repeat(
    duty: Callable[[], Awaitable[object]], interval: float, sooner: asyncio.Event | None = None
) -> None:
    sooner = sooner or asyncio.Event()
    while True:
        sooner.clear()
        try:
            await duty()
        except Exception as error:
            if not isinstance(error, Unavailable):
                log.exception("background duty failed")
            await asyncio.sleep(0.5)
        if interval:
            with suppress(TimeoutError):
                async with asyncio.timeout(interval):  # `wait_for` may swallow a cancellation.
                    await sooner.wait()


async def once_in(core: Core, name: str, interval: float, duty: Callable[[], Awaitable[object]]) -> None:
    """As `repeat`, but in a cluster only one process does each round."""
    if not core.database.engine.shared:
        return await repeat(duty, interval)

    async def if_it_is_ours() -> None:
        # As a write, since each of those sets this process's clock by the database's.
        if await core.database.write(_take_turn, name, round(interval * clock.SECOND)):
            await duty()

    return await repeat(if_it_is_ours, min(interval / 4, _ASKS_SECONDS))


async def cut_off_stalled_nodes(core: Core) -> None:
    if sessions := await core.database.read(stalls.cut_off):
        log.warning("cut off a node that had stalled in a statement", extra={"sessions": sessions})


async def end_overdue_jobs(core: Core) -> None:
    while await core.database.glance(outbox.overdue, 1):
        try:
            await core.database.write_bulk(reap, core)
        except Crashed as crash:
            await rescue.after_crash(core, crash)


async def credit_patient_jobs(core: Core, workers: list[Worker], waited: int) -> None:
    """Mail that was given no `ttl` spends none while paused, or waiting for a working provider's rate."""
    paced = {(w.app, w.configured.name) for w in workers if w.configured.rate and not w.health().down}

    def credit(tx: Tx) -> None:
        stalled = [
            lane.key
            for lane in outbox.lanes(tx)
            if (lane.app, lane.provider) in paced or core.bus.controls.is_braked(lane)
        ]
        outbox.extend_patient(tx, stalled, waited)

    if any(worker.configured.provider.channel == "email" for worker in workers):
        await core.database.write_bulk(credit)


async def merge_inbox_buckets(core: Core, sending: Callable[[], bool]) -> None:
    while waiting := await core.database.glance(buckets.unmerged):
        began = time.monotonic()
        await core.database.write_bulk(buckets.merge_step, _MERGE_ROWS)
        await asyncio.sleep(
            _GIVES_WAY * (time.monotonic() - began) if sending() and waiting < _FAR_BEHIND else 0
        )
