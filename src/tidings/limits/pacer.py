"""Holds a provider to its `rate`. Times are seconds on any steady clock."""

# Tokens are handed out in steps of this long, so that a fast rate is not one transaction a message.
_STEP = 0.025
# The part of the rate at which a ramp begins.
_RAMP_FROM = 0.02
# A worker that took all it could and is back within this long was busy, not idle.
_BUSY_FOR = 0.5


class Pacer:
    def __init__(self, rate: float, now: float, ramp_up: float = 0) -> None:
        """With `ramp_up`, the full rate takes that many seconds of use to reach, and as many idle to lose."""
        self._full_rate = rate
        self._lowest = min(rate, max(rate * _RAMP_FROM, 10)) if ramp_up else rate
        self._slope = (rate - self._lowest) / ramp_up if ramp_up else 0
        self._rate = self._lowest
        self._tokens = self._step
        self._at = now

    @property
    def _step(self) -> float:
        return max(1.0, self._rate * _STEP)

    @property
    def _burst(self) -> float:
        return self._step + self._rate * _STEP * 2

    def available(self, now: float) -> int:
        elapsed, self._at = now - self._at, now
        refilling = max(self._burst - self._tokens, 0) / self._rate
        in_use = min(elapsed, max(refilling, _BUSY_FOR) if self._tokens < self._step else refilling)
        self._rate = min(
            self._full_rate, max(self._lowest, self._rate + self._slope * (2 * in_use - elapsed))
        )
        self._tokens = min(self._burst, self._tokens + elapsed * self._rate)
        return int(self._tokens) if self._tokens >= self._step else 0

    def spend(self, count: int) -> None:
        self._tokens -= count

    def wait(self, now: float) -> float:
        """How long until some are available."""
        return max(0.0, (self._step - self._tokens) / self._rate - (now - self._at))
