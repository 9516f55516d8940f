"""Picks the lane that goes next. Pure: it knows no clock, bus or database.

Priorities share 16:4:1; within a priority apps share by weight, and within an app its lanes. Each level
is weighted fair queueing, so a share that is not used goes to the others, and nobody can save one up.
"""

import heapq
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import count
from typing import Generic, TypeVar

from tidings.queue.lanes import Lane, Priority

Member = TypeVar("Member", bound=Hashable)

SHARES = {Priority.high: 16, Priority.normal: 4, Priority.low: 1}

# How many turns a low-priority lane of weight 1 stays open while others wait.
_TURNS_OPEN = 2


@dataclass(slots=True)
class _Account:
    weight: float = 0
    # The virtual time up to which the member has been served.
    served: float = 0
    # Its live entry in the heap; 0 while it has no work.
    ticket: int = 0


class _Level(Generic[Member]):
    def __init__(self) -> None:
        self.size = 0
        self._accounts: dict[Member, _Account] = {}
        self._heap: list[tuple[float, int, Member]] = []
        self._tickets = count(1)
        self._weight = 0.0
        self._time = 0.0

    def __contains__(self, member: Member) -> bool:
        return member in self._accounts and self._accounts[member].ticket > 0

    def join(self, member: Member, weight: float) -> None:
        """Adds a member, or changes its weight."""
        account = self._accounts.setdefault(member, _Account())
        if account.ticket and account.weight == weight:
            return
        if account.ticket:
            self._weight -= account.weight
            account.served = self._time + (account.served - self._time) * account.weight / weight
        else:
            self.size += 1
            account.served = max(account.served, self._time)
        account.weight = weight
        self._weight += weight
        # Taken to have little to send, which lets a newcomer in ahead of a round of large turns.
        self._queue(member, account, 1)

    def leave(self, member: Member) -> None:
        account = self._accounts[member]
        account.ticket = 0
        self.size -= 1
        self._weight -= account.weight
        if not self.size:
            self._accounts, self._heap, self._weight, self._time = {}, [], 0.0, 0.0
        elif len(self._accounts) > 2 * self.size + 1000:
            self._accounts = {m: a for m, a in self._accounts.items() if a.ticket}

    def head(self) -> Member:
        while True:
            _, ticket, member = self._heap[0]
            if member in self._accounts and self._accounts[member].ticket == ticket:
                return member
            heapq.heappop(self._heap)

    def charge(self, member: Member, cost: int, next_turn: int) -> None:
        if account := self._accounts.get(member):
            account.served += cost / account.weight
            self._time += cost / self._weight
            if account.ticket:
                self._queue(member, account, next_turn)

    def _queue(self, member: Member, account: _Account, turn: int) -> None:
        account.ticket = next(self._tickets)
        heapq.heappush(self._heap, (account.served + turn / account.weight, account.ticket, member))


class _Rota:
    """One app's low-priority lanes: the turns left to the open ones, and the rest in line."""

    def __init__(self) -> None:
        self.turns_left: dict[Lane, float] = {}
        self.waiting: OrderedDict[Lane, None] = OrderedDict()


class Scheduler:
    def __init__(self, open_low_lanes: int) -> None:
        self._open_low_lanes = open_low_lanes
        self._weights: dict[Lane, tuple[float, float]] = {}
        self._priorities: _Level[Priority] = _Level()
        self._apps: dict[Priority, _Level[int]] = {priority: _Level() for priority in Priority}
        self._lanes: dict[tuple[Priority, int], _Level[Lane]] = {}
        self._rotas: dict[int, _Rota] = {}

    def __bool__(self) -> bool:
        return bool(self._weights)

    def __contains__(self, lane: Lane) -> bool:
        return lane in self._weights

    def open_lanes(self) -> set[Lane]:
        return {lane for lane in self._weights if self._is_open(lane)}

    def add(self, lane: Lane, weight: float = 1, app_weight: float = 1) -> None:
        """The lane has work. Adding it again changes its weights."""
        known = lane in self._weights
        self._weights[lane] = weight, app_weight
        if lane.priority is not Priority.low or self._is_open(lane):
            self._open(lane)
        elif not known:
            rota = self._rotas.setdefault(lane.app, _Rota())
            # First in line, so that a small task does not wait for a whole round of large ones.
            rota.waiting[lane] = None
            rota.waiting.move_to_end(lane, last=False)
            self._fill(rota)

    def remove(self, lane: Lane) -> None:
        if self._weights.pop(lane, None) is None:
            return
        if lane.priority is Priority.low:
            rota = self._rotas[lane.app]
            rota.waiting.pop(lane, None)
            rota.turns_left.pop(lane, None)
            self._fill(rota)
        if self._is_open(lane):
            self._close(lane)

    def next(self, turn: int) -> Lane:
        """The lane that may now send `turn` recipients. It is charged for them."""
        priority = self._priorities.head()
        lane = self._lanes[priority, self._apps[priority].head()].head()
        self._charge(lane, turn, turn)
        if priority is Priority.low:
            self._rotate(self._rotas[lane.app], lane)
        return lane

    def refund(self, lane: Lane, unused: int, turn: int) -> None:
        self._charge(lane, -unused, turn)

    def _charge(self, lane: Lane, cost: int, turn: int) -> None:
        self._priorities.charge(lane.priority, cost, turn)
        self._apps[lane.priority].charge(lane.app, cost, turn)
        if lanes := self._lanes.get((lane.priority, lane.app)):
            lanes.charge(lane, cost, turn)

    def _is_open(self, lane: Lane) -> bool:
        return lane in self._lanes.get((lane.priority, lane.app), ())

    def _open(self, lane: Lane) -> None:
        weight, app_weight = self._weights[lane]
        self._lanes.setdefault((lane.priority, lane.app), _Level()).join(lane, weight)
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
        while rota.waiting and len(rota.turns_left) < self._open_low_lanes:
            lane, _ = rota.waiting.popitem(last=False)
            # A stay in proportion to the weight keeps the shares right over a whole round.
            rota.turns_left[lane] = _TURNS_OPEN * self._weights[lane][0]
            self._open(lane)

    def _rotate(self, rota: _Rota, lane: Lane) -> None:
        rota.turns_left[lane] -= 1
        if rota.turns_left[lane] <= 0 and rota.waiting:
            del rota.turns_left[lane]
            rota.waiting[lane] = None
            self._fill(rota)
            self._close(lane)
