"""Tells the bus when a lane has due jobs: at once after a commit, by timer, and by a sweep for the rest."""

import asyncio

from tidings import clock
from tidings.queue import outbox
from tidings.queue.bus import Bus
from tidings.queue.lanes import Lane
from tidings.storage.database import Database

SWEEP_SECONDS = 5


class Relay:
    def __init__(self, database: Database, bus: Bus) -> None:
        self._database = database
        self._bus = bus
        self._timers: dict[Lane, tuple[int, asyncio.TimerHandle]] = {}
        # Set when an offer may have been lost, to have the sweep come at once.
        self.missed = asyncio.Event()

    def notice(self, due: dict[Lane, int]) -> None:
        """Each of these lanes has a job that is due at that time."""
        now = clock.now()
        for lane, due_at in due.items():
            if due_at <= now:
                self._bus.offer(lane)
            # What is further off is left to a later sweep, which also follows a clock that is set.
            elif due_at - now < 2 * SWEEP_SECONDS * clock.SECOND:
                self._set_timer(lane, due_at, now)

    def report(self, next_due: dict[Lane, int], seen_at: int = clock.NEVER) -> None:
        """As `notice`, from a worker that has looked since `seen_at`: none of them has a job due sooner."""
        now = clock.now()
        for lane, due_at in next_due.items():
            if due_at > now:
                self._bus.withdraw(lane, seen_at)
        self.notice(next_due)

    async def sweep(self) -> None:
        self.notice(await self._database.read(outbox.lanes))

    def close(self) -> None:
        for _, timer in self._timers.values():
            timer.cancel()

    def _set_timer(self, lane: Lane, due_at: int, now: int) -> None:
        if lane in self._timers:
            if self._timers[lane][0] <= due_at:
                return
            self._timers[lane][1].cancel()
        delay = (due_at - now) / clock.SECOND
        self._timers[lane] = due_at, asyncio.get_running_loop().call_later(delay, self._fire, lane)

    def _fire(self, lane: Lane) -> None:
        del self._timers[lane]
        self._bus.offer(lane)
