"""Picks the lane that goes next. Pure: it knows no clock, bus or database.

Priorities share 16:4:1; within a priority apps share by weight, and within an app its lanes. Each level
is weighted fair queueing, so a share that is not used goes to the others, and nobody can save one up.
"""

from tidings.queue.lanes import Lane, Priority
from tidings.queue.shares import Shares

SHARES = {Priority.high: 16, Priority.normal: 4, Priority.low: 1}

# How many turns a low-priority lane stays open before it must win its place again.
_TURNS_OPEN = 2


class _Rota:
    """One app's low-priority lanes. A place that comes free goes to the one furthest behind its share."""

    def __init__(self) -> None:
        self.turns_left: dict[Lane, int] = {}
        # Holds them all, with the open ones parked.
        self.line: Shares[Lane] = Shares()


class Scheduler:
    def __init__(self, open_low_lanes: int) -> None:
        self._open_low_lanes = open_low_lanes
        self._weights: dict[Lane, tuple[float, float]] = {}
        self._priorities: Shares[Priority] = Shares()
        self._apps: dict[Priority, Shares[int]] = {priority: Shares() for priority in Priority}
        self._lanes: dict[tuple[Priority, int], Shares[Lane]] = {}
        self._rotas: dict[int, _Rota] = {}

    def __bool__(self) -> bool:
        return bool(self._weights)

    def __contains__(self, lane: Lane) -> bool:
        return lane in self._weights

    def open_lanes(self) -> set[Lane]:
        return {lane for lane in self._weights if self._is_open(lane)}

    def add(self, lane: Lane, weight: float = 1, app_weight: float = 1) -> None:
        """The lane has work. Adding it again changes its weights."""
        self._weights[lane] = weight, app_weight
        if lane.priority is not Priority.low or self._is_open(lane):
            self._open(lane)
        if lane.priority is Priority.low:
            rota = self._rotas.get(lane.app) or self._rotas.setdefault(lane.app, _Rota())
            rota.line.join(lane, weight)
            self._fill(rota)

    def remove(self, lane: Lane) -> None:
        if self._weights.pop(lane, None) is None:
            return
        if lane.priority is Priority.low:
            rota = self._rotas[lane.app]
            rota.line.leave(lane)
            rota.turns_left.pop(lane, None)
            self._fill(rota)
            if not rota.line.size:
                del self._rotas[lane.app]
        if self._is_open(lane):
            self._close(lane)

    def next(self, turn: int) -> Lane:
        """The lane that may now send `turn` recipients. It is charged for them."""
        priority = self._priorities.head()
        lane = self._lanes[priority, self._apps[priority].head()].head()
        self._charge(lane, turn, turn)
        if priority is Priority.low:
            self._rotate(self._rotas[lane.app], lane, turn)
        return lane

    def refund(self, lane: Lane, charged: int, used: int) -> None:
        """A lane that had little to send is taken to have as little next time, and so goes sooner."""
        if used != charged:
            self._charge(lane, used - charged, max(min(used, charged), 1))

    def _charge(self, lane: Lane, cost: int, turn: int) -> None:
        self._priorities.charge(lane.priority, cost, turn)
        self._apps[lane.priority].charge(lane.app, cost, turn)
        if lanes := self._lanes.get((lane.priority, lane.app)):
            lanes.charge(lane, cost, turn)
        if lane.priority is Priority.low and (rota := self._rotas.get(lane.app)):
            rota.line.charge(lane, cost, turn)

    def _is_open(self, lane: Lane) -> bool:
        return lane in self._lanes.get((lane.priority, lane.app), ())

    def _open(self, lane: Lane) -> None:
        weight, app_weight = self._weights[lane]
        self._lanes.setdefault((lane.priority, lane.app), Shares()).join(lane, weight)
        self._apps[lane.priority].join(lane.app, app_weight)
        self._priorities.join(lane.priority, SHARES[lane.priority])

    def _close(self, lane: Lane) -> None:
        lanes, apps = self._lanes[lane.priority, lane.app], self._apps[lane.priority]
        lanes.leave(lane)
        if not lanes.size:
            del self._lanes[lane.priority, lane.app]
            apps.leave(lane.app)
            if not apps.size:
                self._priorities.leave(lane.priority)

    def _fill(self, rota: _Rota) -> None:
        while len(rota.turns_left) < min(self._open_low_lanes, rota.line.size):
            lane = rota.line.head()
            rota.line.park(lane)
            rota.turns_left[lane] = _TURNS_OPEN
            self._open(lane)

    def _rotate(self, rota: _Rota, lane: Lane, turn: int) -> None:
        rota.turns_left[lane] -= 1
        if rota.turns_left[lane] <= 0 and rota.line.size > len(rota.turns_left):
            del rota.turns_left[lane]
            rota.line.unpark(lane, _TURNS_OPEN * turn)
            self._fill(rota)
            if lane not in rota.turns_left:
                self._close(lane)
