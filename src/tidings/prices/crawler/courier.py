"""Works through what is due at one host, for as long as there is something to do in the next moment."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from tidings import clock
from tidings.pipeline.core import Core
from tidings.prices.crawler import crawls, robots
from tidings.prices.crawler.crawls import Move, Visit
from tidings.prices.crawler.fetching import Fetcher, Trip
from tidings.prices.crawler.recording import Outcome
from tidings.prices.crawler.standing import Standing, Turn
from tidings.prices.sources.contract import host_of

log = logging.getLogger(__name__)

# A host with nothing to do for this long is given back.
_NEAR_SECONDS = 1.0
_LOOK_SECONDS = 0.25
_ROBOTS_WAIT = 5 * clock.SECOND
_MAX_PICKED = 256
_MAX_UNRECORDED = 512
_STEPS_A_TURN = 6


class Turnstile:
    """Lets a few steps through in each turn of the event loop, so that other work comes between."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._passed = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def wait(self) -> None:
        if self._passed == 0:
            self._loop.call_soon(self._next_turn)
        self._passed += 1
        if self._passed > _STEPS_A_TURN:
            self._waiting.append(admitted := self._loop.create_future())
            await admitted

    def _next_turn(self) -> None:
        self._passed = min(len(self._waiting), _STEPS_A_TURN)
        for _ in range(self._passed):
            if not (admitted := self._waiting.popleft()).cancelled():
                admitted.set_result(None)
        if self._passed:
            self._loop.call_soon(self._next_turn)


@dataclass(frozen=True)
class Depot:
    """What the couriers of one process share."""

    core: Core
    fetcher: Fetcher
    robots: robots.Library
    # One for each request that may be in flight.
    places: asyncio.Semaphore
    # Takes outcomes, and what to call once they are stored or lost.
    record: Callable[[list[Outcome], Callable[[], None]], None]
    turnstile: Turnstile = field(default_factory=Turnstile)


class Courier:
    def __init__(self, depot: Depot, standing: Standing) -> None:
        self.standing = standing
        self.began = time.monotonic()
        # It is to give way to other hosts.
        self.retiring = False
        self._depot = depot
        self._queue: deque[Visit] = deque()
        self._picked_at = 0.0
        self._pick_size = 1
        self._next_due: int | None = None
        # The ids of visits that are in flight or not yet recorded.
        self._taken: set[int] = set()
        self._flights: set[asyncio.Task[None]] = set()

    def look_again(self) -> None:
        self._picked_at = 0
        self.standing.stall(0)
        self.standing.changed.set()

    async def run(self) -> None:
        try:
            while True:
                await self._depot.turnstile.wait()
                self.standing.changed.clear()
                pause = await self._step()
                if pause is None:
                    continue
                if pause > _NEAR_SECONDS and not self._taken:
                    return
                await self._pause(min(pause, _LOOK_SECONDS))
        finally:
            for flight in self._flights:
                flight.cancel()

    async def _step(self) -> float | None:
        """Deals with the next visit, or returns the seconds until it may be able to."""
        standing = self.standing
        if self.retiring or not standing.is_leased or standing.stalled_until > clock.now():
            return math.inf
        if len(self._flights) >= standing.most_in_flight or len(self._taken) >= _MAX_UNRECORDED:
            return math.inf
        rest = standing.long_rest
        if not rest and (wait := standing.wait()) > 0:
            return wait
        if self._depot.fetcher.is_crowded:
            return _LOOK_SECONDS / 10
        trip = await self._next_trip()
        if trip is None:
            if self._taken or self._next_due is None:
                return math.inf
            return (self._next_due - clock.now()) / clock.SECOND
        if (host := host_of(trip.request.url)) != standing.name:
            self._hand_in(trip, [Move(v.id, host, v.via, v.hops, v.failures) for v in trip.visits])
        elif rest:
            self._hand_in(trip, self._depot.fetcher.during(rest, trip))
        elif await self._robots_allow(trip):
            await self._set_out(trip)
        return None

    async def _next_trip(self) -> Trip | None:
        if not self._queue or time.monotonic() - self._picked_at > _NEAR_SECONDS:
            await self._pick()
        if not self._queue:
            return None
        lead = self._queue.popleft()
        if lead.errand == "robots":
            return self._depot.fetcher.plan([lead], None)
        source = self._depot.fetcher.sources.serving(lead.url)
        if source.batch > self._pick_size:
            self._pick_size, self._picked_at = source.batch, 0
            return await self._next_trip()
        visits = [lead]
        if source.batch > 1:
            group, sources = source.group(lead.url), self._depot.fetcher.sources
            alike = [
                v for v in self._queue if sources.serving(v.url) is source and source.group(v.url) == group
            ]
            visits += alike[: source.batch - 1]
            for visit in visits[1:]:
                self._queue.remove(visit)
        return self._depot.fetcher.plan(visits, source)

    async def _pick(self) -> None:
        if not self._queue:
            self._pick_size = min(2 * self._pick_size, _MAX_PICKED)
        self._picked_at = time.monotonic()
        visits, self._next_due = await self._depot.core.database.glance(
            crawls.pick, self.standing.name, self._pick_size, list(self._taken)
        )
        self._queue = deque(visits)

    async def _robots_allow(self, trip: Trip) -> bool:
        if not trip.source or trip.source.trusted:
            return True
        core, origin = self._depot.core, robots.origin_of(trip.request.url)
        rules = await self._depot.robots.rules(origin)
        if rules is None:
            self._queue.clear()
            # Before the write, since the news that ends the wait may come during it.
            self.standing.stall(clock.now() + _ROBOTS_WAIT, robots.errand_for(origin))
            if await core.database.write(robots.send_for, core, origin):
                self.standing.stall(0)
            return False
        self.standing.obey(rules.file.delay)
        if refusal := await rules.refusal(trip.request.url):
            self._hand_in(trip, self._depot.fetcher.without_request(trip, self.standing, refusal))
        return not refusal

    async def _set_out(self, trip: Trip) -> None:
        places = self._depot.places
        await places.acquire()
        # Meanwhile a Crawl-delay may have been learnt, or a rest begun.
        if self.standing.wait() > 0 or not self.standing.is_leased:
            places.release()
            self._queue.clear()
            return
        self._taken.update(visit.id for visit in trip.visits)
        flight = asyncio.create_task(self._fly(trip, self.standing.start()))
        self._flights.add(flight)
        flight.add_done_callback(self._landed)

    async def _fly(self, trip: Trip, turn: Turn) -> None:
        try:
            outcomes = await self._depot.fetcher.fetch(trip, self.standing, turn)
        except Exception:
            log.exception("a check failed", extra={"host": self.standing.name})
            turn.heard()
            outcomes = self._depot.fetcher.after_crash(trip, self.standing)
        self._hand_in(trip, outcomes)

    def _landed(self, flight: asyncio.Task[None]) -> None:
        self._flights.discard(flight)
        self._depot.places.release()
        if self._queue:
            self.standing.changed.set()

    def _hand_in(self, trip: Trip, outcomes: list[Outcome]) -> None:
        def recorded() -> None:
            self._taken.difference_update(ids)
            self.standing.changed.set()

        ids = [visit.id for visit in trip.visits]
        self._taken.update(ids)
        self._depot.record(outcomes, recorded)

    async def _pause(self, seconds: float) -> None:
        changed = self.standing.changed
        timer = asyncio.get_running_loop().call_later(max(seconds, 0), changed.set)
        try:
            await changed.wait()
        finally:
            timer.cancel()
