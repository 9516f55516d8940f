"""Tells whoever listens to a subject. The database stays the truth: a message only says where to look."""

import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

import msgspec

log = logging.getLogger(__name__)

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
        self._shapes: dict[str, Any] = {}
        # Called when messages may have been missed, so that each listener looks afresh.
        self.on_gap: list[Callable[[], object]] = []
        # In a cluster: takes a subject's name and a message to the other processes.
        self.forward: Callable[[str, object], None] | None = None
        self.wait_for_others: Callable[[], Awaitable[None]] | None = None

    def listen(self, subject: Subject[T], listener: Callable[[T], object]) -> None:
        self._listeners[subject.name].append(listener)
        self._shapes[subject.name] = subject.shape

    def publish(self, subject: Subject[T], message: T) -> None:
        """This process's own listeners have heard it by the time that this returns."""
        self.tell_others(subject, message)
        for listener in self._listeners[subject.name]:
            listener(message)

    def tell_others(self, subject: Subject[T], message: T) -> None:
        if self.forward:
            self.forward(subject.name, message)

    async def spread(self) -> None:
        """Waits a moment for the other processes to act on all that they were told.

        So a caller who has set a provider at one node finds it in force at the next.
        """
        if self.wait_for_others:
            await self.wait_for_others()

    def hear(self, name: str, packed: msgspec.Raw) -> None:
        """A message from another process. Raises a `msgspec.DecodeError` if it is damaged."""
        if name in self._shapes:
            message = msgspec.msgpack.decode(packed, type=self._shapes[name])
            for listener in self._listeners[name]:
                _call(listener, message)

    def note_gap(self) -> None:
        for listener in self.on_gap:
            _call(listener)


def _call(listener: Callable[..., object], *arguments: object) -> None:
    try:
        listener(*arguments)
    except Exception:
        log.exception("a listener failed")
