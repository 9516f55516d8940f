"""All that a run observed from outside. Times are seconds on the harness's steady clock."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

# How the receiver treats a device: it takes everything, fails each delivery's first try, or refuses all.
Manner = Literal["takes", "slow", "flaky", "refuses"]

CONCURRENCY = 100
# The most that one user gets of the category `capped`. The rest are dropped.
CAP = 5


class Device(NamedTuple):
    name: str
    manner: Manner


@dataclass
class Send:
    """Its key is also its title, which is how the receiver and the inboxes name it."""

    key: str
    audience: list[str]
    channels: list[str]
    kind: Literal["plain", "cancelled", "digest", "capped"] = "plain"
    # The id in each answer. There are several if it was sent again under its key.
    answers: list[str] = field(default_factory=list)


class Arrival(NamedTuple):
    """A request that the receiver accepted."""

    title: str
    user: str
    device: str
    notification: str
    delivery: str
    sender: int
    at: float
    # The titles that a digest lists.
    members: tuple[str, ...] = ()


@dataclass
class Fault:
    name: str
    began: float
    ended: float = 0
    # The processes that it may have cost a lease. No other may repeat anything.
    victims: list[int] = field(default_factory=list)


@dataclass
class Evidence:
    lease: float
    devices: dict[str, list[Device]] = field(default_factory=dict)
    sends: list[Send] = field(default_factory=list)
    arrivals: list[Arrival] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    # Inboxes are (id, title), newest first: as read during the faults, and at the end.
    glimpses: list[tuple[str, list[tuple[str, str]]]] = field(default_factory=list)
    inboxes: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    # What the API says at the end: every notification, and for some, each user's status by channel.
    notifications: dict[str, dict[str, Any]] = field(default_factory=dict)
    statuses: dict[str, dict[tuple[str, str], str]] = field(default_factory=dict)
    # Answers that no fault explains, nodes that ended by themselves, and tracebacks in their logs.
    mishaps: list[str] = field(default_factory=list)
