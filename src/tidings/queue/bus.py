"""The bus. It carries the news that a lane has due jobs; the jobs stay in the database.

So it holds one entry a lane whatever the backlog, and may lose or repeat any: a worker that finds no
job has lost one query, and the relay offers again what was missed.
"""

import asyncio
from collections.abc import Callable, Iterator
from typing import Protocol

from tidings import clock
from tidings.queue.controls import Brake, Controls
from tidings.queue.lanes import EXPANSION, INBOX, Lane
from tidings.queue.scheduler import Scheduler

# A lane that this process has not emptied in this many seconds is offered to one more.
_CALLS_FOR_HELP = 0.05


class Carrier(Protocol):
    """Takes offers between the processes of a cluster. It may lose or repeat any."""

    def offer(self, lane: Lane) -> None:
        """Has one other process that wants the lane look at it."""

    def attach(self, wants: Callable[[Lane], bool], give: Callable[[Lane], None]) -> None:
        """`wants` is asked of each offer from elsewhere, and `give` is called with those that it wins."""


class Feed:
    """One worker's end of the bus."""

    def __init__(self, open_low_lanes: int) -> None:
        self.scheduler = Scheduler(open_low_lanes)
        self.wake: Callable[[], None] = lambda: None
        # A lane has joined since the worker last looked, and may hold something small or urgent.
        self.news = False


class Bus:
    def __init__(self, controls: Controls, open_low_lanes: int, carrier: Carrier | None = None) -> None:
        self.controls = controls
        # Called when brakes or weights were changed here.
        self.on_change: Callable[[], None] = lambda: None
        self._carrier = carrier
        # When another process last offered each lane that is due here.
        self._heard_at: dict[Lane, int] = {}
        self._calls_for_help: dict[Lane, asyncio.TimerHandle] = {}
        if carrier:
            carrier.attach(self._wants, self._won)
        self._open_low_lanes = open_low_lanes
        self._feeds: dict[tuple[int | None, str], Feed] = {}
        # For each feed whose provider is down: the one that serves its lanes beside it.
        self._stand_ins: dict[Feed, str] = {}
        # A lane whose provider has left the settings stays here unserved, until it is back or the
        # ttl is over.
        self._due: set[Lane] = set()

    def open_feed(self, app: int | None, provider: str) -> Feed:
        """Without an app, it serves every app that has no provider of its own by that name."""
        feed = self._feeds[app, provider] = Feed(self._open_low_lanes)
        self._reschedule()
        return feed

    def close_feed(self, app: int | None, provider: str) -> None:
        feed = self._feeds[app, provider]
        self.set_stand_in(feed, None)
        for lane in self._due:
            feed.scheduler.remove(lane)
        del self._feeds[app, provider]
        if self._carrier:  # Others take over at once, and not at their next sweep.
            for lane in [lane for lane in self._due if not self._feed(lane.app, lane.provider)]:
                self.withdraw(lane)
                self._carrier.offer(lane)

    def set_stand_in(self, feed: Feed, provider: str | None) -> None:
        if self._stand_ins.get(feed) == provider:
            return
        lanes = [lane for lane in self._due if self._feed(lane.app, lane.provider) is feed]
        for lane in lanes:
            self.withdraw(lane)
        if provider is None:
            del self._stand_ins[feed]
        else:
            self._stand_ins[feed] = provider
        for lane in lanes:
            self.offer(lane)

    def offer(self, lane: Lane) -> None:
        if lane in self._due:
            return
        if self._carrier and not self._feed(lane.app, lane.provider):
            self._carrier.offer(lane)
            return
        self._due.add(lane)
        self._schedule(lane)
        if self._carrier:
            self._calls_for_help[lane] = asyncio.get_running_loop().call_later(
                _CALLS_FOR_HELP, self._carrier.offer, lane
            )

    def withdraw(self, lane: Lane, seen_at: int = clock.NEVER) -> None:
        """`seen_at` is when it was found empty. An offer from elsewhere may have come since."""
        if self._carrier:
            if self._heard_at.pop(lane, 0) >= seen_at:
                return
            if call := self._calls_for_help.pop(lane, None):
                call.cancel()
        self._due.discard(lane)
        for _, feed in self._serving(lane):
            feed.scheduler.remove(lane)

    def set_brakes(self, brakes: frozenset[Brake]) -> None:
        self.controls.brakes = brakes
        self._reschedule()
        self.on_change()

    def set_app_weight(self, app: int, weight: float) -> None:
        self.controls.app_weights[app] = weight
        self._reschedule()
        self.on_change()

    def set_task_weights(self, weights: dict[tuple[int, str], float]) -> None:
        changed = {key for key, weight in weights.items() if self.controls.task_weights.get(key, 1) != weight}
        self.controls.task_weights |= weights
        if changed:
            for lane in self._due:
                if (lane.app, lane.task) in changed:
                    self._schedule(lane)
            self.on_change()

    def adopt(self, stored: Controls) -> None:
        """Takes over what the database holds."""
        if vars(stored) != vars(self.controls):
            vars(self.controls).update(vars(stored))
            self._reschedule()

    def _wants(self, lane: Lane) -> bool:
        if lane in self._due:
            self._heard_at[lane] = clock.now()
            return False
        return self._feed(lane.app, lane.provider) is not None

    def _won(self, lane: Lane) -> None:
        if self._feed(lane.app, lane.provider):
            self.offer(lane)
            self._heard_at[lane] = clock.now() - 1

    def _reschedule(self) -> None:
        for lane in self._due:
            self._schedule(lane)

    def _schedule(self, lane: Lane) -> None:
        is_braked = self.controls.is_braked
        for provider, feed in self._serving(lane):
            if self.controls.brakes and (is_braked(lane) or is_braked(lane._replace(provider=provider))):
                feed.scheduler.remove(lane)
            else:
                feed.scheduler.add(lane, *self.controls.weights(lane))
                feed.news = True
                feed.wake()

    def _serving(self, lane: Lane) -> Iterator[tuple[str, Feed]]:
        if feed := self._feed(lane.app, lane.provider):
            yield lane.provider, feed
            if (name := self._stand_ins.get(feed)) and (stand_in := self._feed(lane.app, name)):
                yield name, stand_in

    def _feed(self, app: int, provider: str) -> Feed | None:
        return self._feeds.get((app, provider)) or self._feeds.get(
            (None, EXPANSION if provider == INBOX else provider)
        )
