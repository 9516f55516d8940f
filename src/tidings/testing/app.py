"""What a test holds: an app's client, its sample users, and assertions on what was sent."""

import itertools
import time
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Unpack

from tidings.client import Tidings
from tidings.client.fields import Id, Profile
from tidings.client.models import Delivery, Notification, User
from tidings.testing.arrivals import Arrivals
from tidings.testing.messages import Message
from tidings.testing.outside import Outside

CHANNELS = ("inbox", "push", "email", "sms", "webhook", "chat")

_REACHED = ("dispatched", "delivered", "opened")
_MEANT_TO_WAIT = ("quiet_hours", "digest")
_MOST_SHOWN = 20
# Keeps this module out of pytest's tracebacks, so that a failure points at the test's own line.
__tracebackhide__ = True


class SandboxApp:
    """`url` and `key` are for the application under test. `simulators` can be told to fail."""

    def __init__(self, client: Tidings, key: str, simulators: Outside) -> None:
        self.client, self.url, self.key, self.simulators = client, client.url, key, simulators
        self.timeout = 10.0
        self.arrivals = Arrivals(client, simulators)
        self._cleared = 0
        self._cleared_deliveries: set[str] = set()
        self._numbers = itertools.count(1)

    def add_user(self, user: Id, *, devices: Iterable[str] = (), **profile: Unpack[Profile]) -> User:
        """A user with a made-up email address and phone number, unless given, and simulated `devices`."""
        number = next(self._numbers)
        # 555-0100 to 555-0199 are set aside for fiction.
        made_up: Profile = {"email": f"user-{number}@example.com", "phone": f"+120255501{number % 100:02}"}
        saved = self.client.set_user(user, **(made_up | profile))
        for kind in devices:
            self.client.add_device(user, **self.simulators.device(str(user), kind))
        return saved

    def settle(self) -> None:
        """Waits until nothing is pending, except what is paused by its id or is meant to wait."""
        settled = self._eventually(lambda: not any(map(self._is_busy, self.client.notifications())))
        self.arrivals.catch_up()
        if not settled:
            raise AssertionError(f"Tidings is still sending after {self.timeout:g} s.{self._account()}")

    def sent(
        self,
        user: Id | None = None,
        channel: str | None = None,
        *,
        address: str | None = None,
        title: str | None = None,
        category: str | None = None,
        containing: str | None = None,
    ) -> list[Message]:
        """Settles, and returns the messages that match: one for each device that was reached."""
        if channel not in (None, *CHANNELS):
            raise ValueError(f"There is no channel {channel!r}. Choose from {', '.join(CHANNELS)}.")
        self.settle()
        user = None if user is None else str(user)
        wanted = {"user": user, "channel": channel, "address": address, "title": title, "category": category}
        return [
            message
            for message in self.arrivals.messages[self._cleared :]
            if all(value in (None, getattr(message, name)) for name, value in wanted.items())
            and (containing or "") in message.text
        ]

    def assert_sent(self, user: Id | None = None, channel: str | None = None, **where: str) -> Message:
        """Returns the one message that matches. `where` is as for `sent`."""
        found = self.sent(user, channel, **where)
        if len(found) != 1:
            raise self._mismatch("one message", len(found), {"user": user, "channel": channel, **where})
        return found[0]

    def assert_not_sent(self, user: Id | None = None, channel: str | None = None, **where: str) -> None:
        if found := self.sent(user, channel, **where):
            raise self._mismatch("no message", len(found), {"user": user, "channel": channel, **where})

    def assert_held(self, user: Id, channel: str | None = None, *, reason: str | None = None) -> Delivery:
        """Returns the one delivery that has not reached the user, for a `reason` such as "quiet_hours"."""
        self.settle()
        found = [
            delivery
            for delivery in self.arrivals.deliveries.values()
            if delivery.user == str(user)
            and delivery.status not in _REACHED
            and delivery.id not in self._cleared_deliveries
            and channel in (None, delivery.channel)
            and reason in (None, delivery.reason)
        ]
        if len(found) != 1:
            where: dict[str, object] = {"user": user, "channel": channel, "reason": reason}
            raise self._mismatch("one held delivery", len(found), where)
        return found[0]

    def wait_for(self, user: Id | None = None, channel: str | None = None, **where: str) -> Message:
        """As `assert_sent`, for a message that the server has yet to make, such as a price alert."""
        self._eventually(lambda: self.sent(user, channel, **where))
        return self.assert_sent(user, channel, **where)

    def wait_for_price(self, product: Id, price: str) -> None:
        """Waits until the crawler has read this price from `simulators.shop`."""
        if not self._eventually(lambda: self.client.get_product(product).price == Decimal(price)):
            raise AssertionError(f"Expected the price {price}; found {self.client.get_product(product)}.")

    def clear(self) -> None:
        """Settles, and leaves all messages so far out of later assertions."""
        self.settle()
        self._cleared = len(self.arrivals.messages)
        self._cleared_deliveries = set(self.arrivals.deliveries)

    def _is_busy(self, sent: Notification) -> bool:
        if sent.state != "sending":
            return False
        if not sent.started_at or sent.count("queued") or not sent.count("scheduled", "delayed"):
            return True
        return any(d.reason not in _MEANT_TO_WAIT for d in self.client.deliveries(sent.id, status="delayed"))

    def _eventually(self, check: Callable[[], object]) -> bool:
        deadline, pause = time.monotonic() + self.timeout, 0.005
        while not (passed := bool(check())) and time.monotonic() < deadline:
            time.sleep(pause)
            pause = min(pause * 1.5, 0.1)
        return passed

    def _mismatch(self, expected: str, count: int, where: dict[str, object]) -> AssertionError:
        terms = ", ".join(f"{name}={value!r}" for name, value in where.items() if value is not None)
        return AssertionError(
            f"Expected {expected}{terms and f' with {terms}'}; found {count}.{self._account()}"
        )

    def _account(self) -> str:
        if not self.arrivals.notifications:
            return f"\nNo notification was accepted. Does the application use {self.url} and this app's key?"
        arrived = [
            f"{m.channel} ({m.service}) to {m.user or m.address}: {m.text[:120]!r}"
            for m in self.arrivals.messages[self._cleared :]
        ]
        held = [self._why(d) for d in self.arrivals.deliveries.values() if d.status not in _REACHED]
        held += [
            f"{n.title or n.body!r} has no recipients (topics: {', '.join(n.to.topics) or 'none'})"
            for n in self.arrivals.notifications.values()
            if n.finished_at and not n.progress.total
        ]
        return _listed("Arrived", arrived or ["nothing"]) + _listed("Did not arrive", held)

    def _why(self, delivery: Delivery) -> str:
        sent = self.arrivals.notifications[delivery.notification]
        why = ": ".join(filter(None, (delivery.status, delivery.reason, delivery.detail)))
        return (
            f"{delivery.channel} to {delivery.user or delivery.address}: {sent.title or sent.body!r} is {why}"
        )


def _listed(heading: str, lines: list[str]) -> str:
    if len(lines) > _MOST_SHOWN:
        lines = [*lines[:_MOST_SHOWN], f"and {len(lines) - _MOST_SHOWN} more"]
    return "\n  ".join([f"\n{heading}:", *lines]) if lines else ""
