"""When a product is checked, and when a host may be asked. Pure rules; stored times are milliseconds."""

import math
from typing import Literal

import msgspec

from tidings.clock import DAY, SECOND
from tidings.settings.crawler import Crawler

# Priorities, above any that watchers give.
URGENT, READ, ROBOTS = 100, 101, 102

# During a longer rest, products that fall due are told why they are not checked.
LONG_REST = 600 * SECOND
_LONGEST_BACK_OFF = DAY // 4
_LONGEST_ASKED_REST = 30 * DAY
_FIRST_RETRY = 30 * SECOND
_EXACT_WATCHERS = 8
# Multiples of it spread consecutive ids as evenly as can be.
_GOLDEN_RATIO = 0x9E3779B97F4A7C15
# Below this gap, in seconds, a request's time in transit is many gaps long and cannot be allowed for.
_FINEST_GAP = 0.001

Trouble = Literal["blocked", "throttled", "failing"]


def weight(watchers: int) -> int:
    """Few steps, since picking work looks at each: exact for small numbers, then one for each doubling."""
    return watchers if watchers <= _EXACT_WATCHERS else watchers.bit_length() + 5


def interval(settings: Crawler) -> int:
    return round(settings.interval * SECOND)


def gap(settings: Crawler, host: str, crawl_delay: int) -> float:
    """The least time between two requests to a host."""
    return max(SECOND / settings.rate_of(host), crawl_delay)


def next_check(product: int, now: int, every: int) -> int:
    """Each product has its own moment in the interval, so those listed at once are not rescanned at once."""
    moment = (product * _GOLDEN_RATIO % 2**64) * every >> 64
    earliest = now + every // 2
    return earliest + (moment - earliest) % every


def next_try(product: int, now: int, every: int, failures: int) -> int:
    """After a failure that may pass."""
    return min(now + (_FIRST_RETRY << min(failures, 20)), next_check(product, now, every))


class Rest(msgspec.Struct, frozen=True):
    """Why a host is left alone. It stays past its end, until a request succeeds."""

    trouble: Trouble
    reason: str
    until: int
    strikes: int


def back_off(last: Rest | None, trouble: Trouble, reason: str, now: int, gap: float, every: int) -> Rest:
    """Twice as long as the last time, or four times after a block."""
    strikes = last.strikes + 1 if last else 1
    growth = 4 if trouble == "blocked" else 2
    length = max(gap, SECOND / 2) * growth ** min(strikes, 20)
    longest = max(min(_LONGEST_BACK_OFF, 10 * every), 4 * gap)
    return Rest(
        trouble, reason, max(now + math.ceil(min(length, longest)), last.until if last else 0), strikes
    )


def at_least(rest: Rest, now: int, seconds: float) -> Rest:
    """With the wait that the host asked for."""
    asked = now + math.ceil(min(seconds * SECOND, _LONGEST_ASKED_REST)) + 1
    return msgspec.structs.replace(rest, until=max(rest.until, asked))


class Pace:
    """Spaces requests as the host sees them arrive. Its times are seconds on a monotonic clock.

    Connecting takes an unknown time and so does the way there, so a gap is counted from the first byte of
    the last answer. If that is slow to come, the request is taken to have arrived a gap after it was sent.
    """

    def __init__(self, gap: float, reached_at: float) -> None:
        self.gap = gap
        # When the latest request had reached the host. Infinite while that cannot be told.
        self.reached_at = reached_at
        self._started_at = reached_at
        self._latest = 0

    @property
    def next_at(self) -> float:
        return (self._started_at if self.gap < _FINEST_GAP else self.reached_at) + self.gap

    def start(self, now: float) -> int:
        """Returns the request's number."""
        self._latest += 1
        self._started_at, self.reached_at = now, math.inf
        return self._latest

    def sent(self, request: int, now: float) -> bool:
        """Returns whether that moved `next_at`, as `heard` does."""
        return self._reached(request, now + (math.inf if self.gap < _FINEST_GAP else self.gap))

    def heard(self, request: int, now: float) -> bool:
        """Its answer has begun, or it has failed."""
        return self._reached(request, now)

    def _reached(self, request: int, by: float) -> bool:
        if request != self._latest or by >= self.reached_at:
            return False
        self.reached_at = by
        return self.gap >= _FINEST_GAP
