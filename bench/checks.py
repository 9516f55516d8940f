"""A figure counts only if the work was really done."""

import time
from collections.abc import Callable


class Failed(Exception):
    """A measurement cannot run, or its result is wrong."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise Failed(problem)


def require_equal(what: str, actual: object, expected: object) -> None:
    require(actual == expected, f"{what}: expected {expected}, found {actual}")


def wait_until(what: str, condition: Callable[[], object], *, timeout: float, every: float = 0.01) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        require(time.monotonic() < deadline, f"Gave up after {timeout:.0f} s waiting for {what}")
        time.sleep(every)


def patience(deliveries: int) -> float:
    """Seconds after which work of this size is stuck rather than slow."""
    return 60 + deliveries / 1000
