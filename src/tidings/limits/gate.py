"""How many requests one provider or origin may have in flight, learned from how it answers.

The window grows with each success and shrinks under throttling. When several recipients fail and none
succeeds, the breaker opens: nothing goes until a probe, and after a good probe the window ramps up from
small. Times are seconds on any steady clock.
"""

from collections.abc import Hashable

# A run of failures opens the breaker once their severities add up to this.
TRIP = 1000

_FIRST_COOLDOWN = 1.0
_LONGEST_COOLDOWN = 10.0
_LONGEST_RETRY_AFTER = 300.0
_CALM_AFTER = 10.0
_RAMP_FROM = 4


class Gate:
    __slots__ = (
        "_cautious_until",
        "_ceiling",
        "_cooldown",
        "_failing",
        "_severity",
        "closed_until",
        "in_flight",
        "last_success",
        "window",
    )

    def __init__(self, window: int, ceiling: int) -> None:
        self.window = float(min(window, ceiling))
        self.in_flight = 0
        self.closed_until = 0.0
        self.last_success = float("-inf")
        self._ceiling = ceiling
        self._cautious_until = 0.0
        self._cooldown = 0.0
        self._severity = 0
        self._failing: set[Hashable] = set()

    @property
    def tripped(self) -> bool:
        return self._cooldown > 0

    def throttled(self, now: float) -> bool:
        """Whether it was told to slow down lately. A narrow window is no sign: only one in use grows."""
        return now < self._cautious_until

    def free(self, now: float) -> int:
        return 0 if now < self.closed_until else int(self.window) - self.in_flight

    def answered(self) -> None:
        """The other end works, whatever it said of this one message."""
        if self._cooldown:
            self.window = min(_RAMP_FROM, self._ceiling)
        self._severity, self._cooldown, self.closed_until = 0, 0.0, 0.0
        self._failing.clear()

    def succeeded(self, now: float) -> None:
        self.last_success = now
        if self._severity:
            self.answered()
        # Only a window that is in use grows, so a quiet origin that starts to hang holds few slots.
        if self.window < self._ceiling and self.in_flight * 2 + 2 >= self.window:
            self.window = min(self._ceiling, self.window + (1 if now > self._cautious_until else 0.1))

    def slow_down(self, now: float) -> None:
        # Gentle enough that one throttled device in a hundred leaves the window wide.
        self.window = max(1.0, self.window * 0.99 - 1)
        self._cautious_until = now + _CALM_AFTER

    def failed(
        self, now: float, recipient: Hashable, severity: int, retry_after: float | None = None
    ) -> None:
        """A recipient counts once in a run, so one alone opens nothing unless `severity` is `TRIP`."""
        if not self._cooldown and (recipient not in self._failing or severity >= TRIP):
            self._failing.add(recipient)
            self._severity += severity
        # Answers to requests sent before the breaker opened are no news.
        if self._severity >= TRIP and now >= self.closed_until:
            self._cooldown = min(_LONGEST_COOLDOWN, self._cooldown * 2 or _FIRST_COOLDOWN)
            self.closed_until = now + max(self._cooldown, min(retry_after or 0, _LONGEST_RETRY_AFTER))
            self.window = 1
