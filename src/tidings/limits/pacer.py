"""Holds a provider to its `rate`. Times are seconds on any steady clock."""

# Tokens are handed out in steps of this long, so that a fast rate is not one transaction a message.
_STEP = 0.025


class Pacer:
    def __init__(self, rate: float, now: float) -> None:
        self._rate = rate
        self._step = max(1.0, rate * _STEP)
        self._burst = self._step + rate * _STEP * 2
        self._tokens = self._step
        self._at = now

    def available(self, now: float) -> int:
        self._tokens = min(self._burst, self._tokens + (now - self._at) * self._rate)
        self._at = now
        return int(self._tokens) if self._tokens >= self._step else 0

    def spend(self, count: int) -> None:
        self._tokens -= count

    def wait(self, now: float) -> float:
        """How long until some are available."""
        return max(0.0, (self._step - self._tokens) / self._rate - (now - self._at))
