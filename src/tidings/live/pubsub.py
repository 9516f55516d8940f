"""Tells whoever listens to a subject. The database stays the truth: a message only says where to look."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Subject(Generic[T]):
    """`shape` is the type of its messages, which msgspec must be able to carry."""

    def __init__(self, name: str, shape: Any) -> None:
        self.name = name
        self.shape = shape


class PubSub:
    """Use it on the event loop; from a transaction, through `tx.after_commit`."""

    def __init__(self) -> None:
        self._listeners: dict[str, list[Callable[[Any], object]]] = defaultdict(list)
        # Called when messages may have been missed, so that each listener looks afresh.
        self.on_gap: list[Callable[[], object]] = []

    def listen(self, subject: Subject[T], listener: Callable[[T], object]) -> None:
        self._listeners[subject.name].append(listener)

    def publish(self, subject: Subject[T], message: T) -> None:
        """This process's own listeners have heard it by the time that this returns."""
        for listener in self._listeners[subject.name]:
            listener(message)
