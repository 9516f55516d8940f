"""The in-process bus. It carries the news that a lane has due jobs; the jobs stay in the database.

So it holds one entry a lane whatever the backlog, and may lose or repeat any: a worker that finds no
job has lost one query, and the relay offers again what was missed.
"""

from collections import defaultdict
from collections.abc import Callable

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
        self._feeds: dict[str, Feed] = defaultdict(lambda: Feed(open_low_lanes))
        self._due: set[Lane] = set()

    def feed(self, provider: str) -> Feed:
        """A provider that has left the settings has no worker: its lanes wait for one until their ttl."""
        return self._feeds[EXPANSION if provider == INBOX else provider]

    def offer(self, lane: Lane) -> None:
        if lane not in self._due:
            self._due.add(lane)
            self._schedule(lane)

    def withdraw(self, lane: Lane) -> None:
        self._due.discard(lane)
        self.feed(lane.provider).scheduler.remove(lane)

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
        feed = self.feed(lane.provider)
        if self.controls.is_braked(lane):
            feed.scheduler.remove(lane)
        else:
            feed.scheduler.add(lane, *self.controls.weights(lane))
            feed.news = True
            feed.wake()
