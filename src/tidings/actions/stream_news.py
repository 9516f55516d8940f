"""Reads what has happened above a position, once for all open streams."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from tidings.actions.inbox_items import Items
from tidings.actions.views import InboxItem
from tidings.audience import subscriptions
from tidings.inbox import changes, following
from tidings.inbox.following import Arrived
from tidings.live.stream import Event
from tidings.pipeline.core import Core
from tidings.storage.transaction import Tx

# One reading covers so many positions, and lists of recipients up to so many bytes.
_POSITIONS = 256
_AUDIENCE_BYTES = 1 << 20
# Past this many topics, finding their subscribers takes longer than replaying for everyone.
_TOPICS_SEARCHED = 10

_encode = msgspec.json.Encoder().encode


class News(NamedTuple):
    up_to: int
    has_more: bool
    # By user, the new items that are the same for all who have them.
    events: Mapping[int, list[Event]]
    # Users whom anything else may concern: a broadcast, a personal item, a read. A replay will tell.
    concerned: set[int]


def item_event(position: int, item: InboxItem) -> Event:
    return Event(position, b"notification", _encode(item))


def read(tx: Tx, core: Core, items: Items, after: int, apps: dict[int, int]) -> News:
    """`apps` has the app of each user with a stream. The event loop may change it meanwhile."""
    head = tx.counter("position")
    if head <= after:
        return News(after, False, {}, set())
    apps, up_to = apps.copy(), _end_of_reading(tx, after, min(head, after + _POSITIONS))
    arrivals = following.arrived(tx, after, up_to)
    unusual = [arrival for arrival in arrivals if arrival.users is None]
    concerned = set()
    for user, notification in changes.between(tx, after, up_to):
        if user == changes.EVERYONE and notification:
            unusual += following.arrivals_of(tx, notification)
        elif user in apps:
            concerned.add(user)
    concerned.update(_audience(tx, core, unusual, apps))

    written = {a.position: users for a in arrivals if (users := [u for u in a.users or () if u in apps])}
    shared = _shared_items(tx, items, written, apps)
    events: defaultdict[int, list[Event]] = defaultdict(list)
    for position, users in written.items():
        if position in shared:
            event = item_event(position, shared[position])
            for user in users:
                events[user].append(event)
        else:
            concerned.update(users)
    return News(up_to, up_to < head, events, concerned)


def _end_of_reading(tx: Tx, after: int, furthest: int) -> int:
    total = 0
    for position, size in following.audience_sizes(tx, after, furthest):
        total += size
        if total >= _AUDIENCE_BYTES:
            return position
    return furthest


def _shared_items(
    tx: Tx, items: Items, written: dict[int, list[int]], apps: dict[int, int]
) -> dict[int, InboxItem]:
    by_app: defaultdict[int, list[int]] = defaultdict(list)
    for position, users in written.items():
        by_app[apps[users[0]]].append(position)
    for app, positions in by_app.items():
        # Any user will do, since only what is the same for all is used.
        items.at(tx, app, written[positions[0]][0], positions)
    return items.shared.get_many(written)


def _audience(tx: Tx, core: Core, arrivals: list[Arrived], apps: dict[int, int]) -> Iterable[int]:
    """At least every user with a stream whom one of these has reached."""
    for arrival in arrivals:
        yield from apps.keys() & (arrival.users or ())
    broadcasts = [arrival for arrival in arrivals if arrival.users is None]
    if not broadcasts:
        return
    for notification in core.library.load(tx, [arrival.notification for arrival in broadcasts]).values():
        yield from apps.keys() & notification.plan.users
    for app, topics in following.broadcast_topics(tx, set(apps.values()), [b.position for b in broadcasts]):
        users = [user for user, own in apps.items() if own == app]
        if len(topics) > _TOPICS_SEARCHED:
            yield from users
        else:
            for edges in subscriptions.edges_among(tx, [(topic, 0, users) for topic in topics]):
                yield from (user for user, _ in edges)
