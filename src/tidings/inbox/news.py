"""What open streams are told of inboxes, after the commit."""

from tidings.live.pubsub import Subject

# (position, users) of rows that were written.
ARRIVED: Subject[list[tuple[int, list[int]]]] = Subject("inbox.arrived", list[tuple[int, list[int]]])
# (position, topics) of a notification that was stored once for all their subscribers.
BROADCAST: Subject[tuple[int, tuple[int, ...]]] = Subject("inbox.broadcast", tuple[int, tuple[int, ...]])
# A notification that was taken out of every inbox.
RETRACTED: Subject[int] = Subject("inbox.retracted", int)
# (notification, users) of unread items that a later one with their `collapse_key` has replaced.
REPLACED: Subject[tuple[int, list[int]]] = Subject("inbox.replaced", tuple[int, list[int]])
# A user who has read, deleted or marked some of their items.
CHANGED: Subject[int] = Subject("inbox.changed", int)
