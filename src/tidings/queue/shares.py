"""Weighted fair queueing among members that come and go."""

import heapq
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import count
from typing import Generic, TypeVar

Member = TypeVar("Member", bound=Hashable)

# Dead heap entries and absent members' accounts that may pile up before a clean-up.
_SLACK = 1000


@dataclass(slots=True)
class _Account:
    weight: float
    # The virtual time up to which the member has been served.
    served: float
    present: bool = False
    # Its live entry in the heap; 0 while it is absent or parked.
    ticket: int = 0
    # While absent: the most that it can owe, even if virtual time steps back as others leave.
    debt: float = 0


class Shares(Generic[Member]):
    """Virtual time is the weighted mean of what those present have had, which is where a newcomer starts.

    Kept as a running sum of charges it would drift, since a member often leaves before its refund.
    """

    def __init__(self) -> None:
        self.size = 0
        self._accounts: dict[Member, _Account] = {}
        self._heap: list[tuple[float, int, Member]] = []
        self._tickets = count(1)
        self._weight = 0.0
        self._time = 0.0

    def __contains__(self, member: Member) -> bool:
        return member in self._accounts and self._accounts[member].present

    def join(self, member: Member, weight: float) -> None:
        """Adds a member, or changes its weight."""
        account = self._accounts.get(member)
        if account is None:
            account = self._accounts[member] = _Account(weight, self._time)
        elif account.present and account.weight == weight:
            return
        # What it has had beyond its share, in units of cost, so that it means the same at any weight.
        ahead = (account.served - self._time) * account.weight
        parked = account.present and not account.ticket
        if account.present:
            self._weight += weight - account.weight
            account.served = self._time + ahead / weight
        else:
            # What the others have had since pays off its debt. The rest is kept, against the new mean.
            ahead = min(ahead * self._weight / (self._weight + account.weight), account.debt)
            if ahead > 0:
                self._time += ahead / self._weight
            account.served = self._time + max(ahead, 0) / weight
            self.size += 1
            self._weight += weight
        account.weight, account.present = weight, True
        if not parked:
            # Taken to have little to send, which lets a newcomer in ahead of a round of large turns.
            self._queue(member, account, 0)

    def leave(self, member: Member) -> None:
        account = self._accounts[member]
        account.present, account.ticket = False, 0
        self.size -= 1
        self._weight -= account.weight
        if not self.size:
            self._accounts, self._heap, self._weight, self._time = {}, [], 0.0, 0.0
            return
        account.debt = (account.served - self._time) * account.weight
        self._time -= account.debt / self._weight
        if len(self._accounts) > 2 * self.size + _SLACK:
            self._accounts = {m: a for m, a in self._accounts.items() if a.present}
            # Afresh, so that rounding errors do not add up.
            self._weight = sum(a.weight for a in self._accounts.values())
            self._time = sum(a.served * a.weight for a in self._accounts.values()) / self._weight

    def head(self) -> Member:
        while not self._is_live(self._heap[0]):
            heapq.heappop(self._heap)
        return self._heap[0][2]

    def park(self, member: Member) -> None:
        """It keeps its account and its share, but is not the `head` until `unpark`."""
        self._accounts[member].ticket = 0

    def unpark(self, member: Member, next_turn: int) -> None:
        self._queue(member, self._accounts[member], next_turn)

    def charge(self, member: Member, cost: int, next_turn: int) -> None:
        if account := self._accounts.get(member):
            account.served += cost / account.weight
            if account.present:
                self._time += cost / self._weight
            else:
                account.debt += cost
            if account.ticket:
                self._queue(member, account, next_turn)

    def _is_live(self, entry: tuple[float, int, Member]) -> bool:
        account = self._accounts.get(entry[2])
        return account is not None and account.ticket == entry[1]

    def _queue(self, member: Member, account: _Account, turn: int) -> None:
        account.ticket = next(self._tickets)
        heapq.heappush(self._heap, (account.served + turn / account.weight, account.ticket, member))
        if len(self._heap) > 2 * self.size + _SLACK:
            self._heap = [entry for entry in self._heap if self._is_live(entry)]
            heapq.heapify(self._heap)
