"""The in-process bus. It carries the news that a lane has due jobs; the jobs stay in the database.

So it holds one entry a lane whatever the backlog, and may lose or repeat any: a worker that finds no
job has lost one query, and the relay offers again what was missed.
"""

from collections.abc import Callable, Iterator

from tidings.queue.controls import Brake, Controls
from tidings.queue.lanes import EXPANSION, INBOX, Lane
from tidings.queue.scheduler import Scheduler


class Feed:
    """One worker's end of the bus."""

    def __init__(self, open_low_lanes: int) -> None:
        self.scheduler = Scheduler(open_low_lanes)
        self.wake: Callable[[], None] = lambda: None
        # A lane has joined since the worker last looked, and may hold something small or urgent.
        self.news = False


class Bus:
    def __init__(self, controls: Controls, open_low_lanes: int) -> None:
        self.controls = controls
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
        if lane not in self._due:
            self._due.add(lane)
            self._schedule(lane)

    def withdraw(self, lane: Lane) -> None:
        self._due.discard(lane)
        for _, feed in self._serving(lane):
            feed.scheduler.remove(lane)

    def set_brakes(self, brakes: frozenset[Brake]) -> None:
        self.controls.brakes = brakes
        self._reschedule()

    def set_app_weight(self, app: int, weight: float) -> None:
        self.controls.app_weights[app] = weight
        self._reschedule()

    def set_task_weights(self, weights: dict[tuple[int, str], float]) -> None:
        changed = {key for key, weight in weights.items() if self.controls.task_weights.get(key, 1) != weight}
        self.controls.task_weights |= weights
        if changed:
            for lane in self._due:
                if (lane.app, lane.task) in changed:
                    self._schedule(lane)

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
