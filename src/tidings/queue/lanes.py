"""A lane is the unit of fairness and of backpressure."""

import enum
from typing import NamedTuple

# Stand where a provider's name does, for work that needs only the database.
EXPANSION = ""
INBOX = "inbox"
# And for an app's events, on their way to its hooks.
EVENTS = "events"
# The origin of the lane in which limits and digests keep their time. It has no task, so none can steer it.
TIMERS = "timers"

_SEPARATOR = "\x1f"  # A control character, so no name holds it.


class Priority(enum.IntEnum):
    high = 0
    normal = 1
    low = 2


class Lane(NamedTuple):
    app: int
    priority: Priority
    # Empty for the lane that small sends without a task share.
    task: str
    provider: str
    # Set for what had to be put aside because this origin is slow or down.
    origin: str = ""

    @property
    def key(self) -> str:
        return _SEPARATOR.join((str(self.app), str(self.priority), self.task, self.provider, self.origin))

    @classmethod
    def parse(cls, key: str) -> "Lane":
        app, priority, task, provider, origin = key.split(_SEPARATOR)
        return cls(int(app), Priority(int(priority)), task, provider, origin)
