"""Limits on requests: exact sliding windows, kept in this process's memory."""

from array import array
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Hashable

from tidings import clock
from tidings.errors import RateLimited
from tidings.settings.values import Limit

# What a key costs beside its times, in times of eight bytes.
_KEY_SIZE = 32


class Throttle:
    """Admits `limit.most` requests of each key in any `limit.span`, and all if there is no limit.

    It holds about `capacity` times of eight bytes. Past that it forgets the keys that were quiet longest.
    """

    def __init__(self, limit: Limit | None, capacity: int = 1_000_000) -> None:
        self._limit = limit
        self._free = capacity
        # In the order of their latest requests.
        self._times: OrderedDict[Hashable, array[int]] = OrderedDict()

    def wait(self, key: Hashable, now: int) -> int:
        """Milliseconds until a request of this key would be admitted: 0 if it would be now."""
        times = self._times.get(key)
        if self._limit is None or times is None or len(times) < self._limit.most:
            return 0
        return max(times[-self._limit.most] + self._limit.span - now, 0)

    def take(self, key: Hashable, now: int) -> int:
        """As `wait`, and counts the request if it is admitted."""
        wait = self.wait(key, now)
        if self._limit and not wait:
            self._count(key, now, now - self._limit.span)
        return wait

    def admit(self, key: Hashable, what: str) -> None:
        """Counts a request, or raises `RateLimited`. `what` is like "requests with this token"."""
        if wait := self.take(key, clock.now()):
            seconds = -(-wait // clock.SECOND)
            raise RateLimited(f"Too many {what}. Try again in {seconds} s.", retry_after=seconds)

    def give_back(self, key: Hashable) -> None:
        """Uncounts the latest request, for a limit on failures that must also hold those under way."""
        if times := self._times.get(key):
            times.pop()
            self._free += 1
            if not times:
                self.forget(key)

    def forget(self, key: Hashable) -> None:
        if (times := self._times.pop(key, None)) is not None:
            self._free += _KEY_SIZE + len(times)

    def _count(self, key: Hashable, now: int, horizon: int) -> None:
        if (times := self._times.get(key)) is None:
            times = self._times[key] = array("q")
            self._free -= _KEY_SIZE
        # Only once half have lapsed, so that a large window is not shifted for each request.
        elif times[len(times) // 2] <= horizon:
            lapsed = bisect_right(times, horizon)
            del times[:lapsed]
            self._free += lapsed
        times.append(now)
        self._free -= 1
        self._times.move_to_end(key)
        while (oldest := next(iter(self._times))) != key and (
            self._free < 0 or self._times[oldest][-1] <= horizon
        ):
            self.forget(oldest)
