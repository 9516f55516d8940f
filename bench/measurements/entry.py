"""A line of the list of measurements."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from bench.figures import Figure
from bench.run import Run


class Measurement(NamedTuple):
    measure: Callable[[Run], Iterator[Figure]]
    programs: tuple[str, ...] = ()
    peer: str | None = None
    by_default: bool = True
