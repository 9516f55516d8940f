"""Reads what has happened above a position, once for all open streams."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from tidings.actions.inbox_items import Items
from tidings.actions.views import InboxItem
from tidings.deliveries import notifications
from tidings.inbox import changes, following
from tidings.inbox.following import Arrived
from tidings.live.stream import Event
from tidings.pipeline import merge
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
    # Users whom anything else may concern: a personal item, a read, a retraction. A replay will tell.
    concerned: set[int]


def item_event(position: int, item: InboxItem) -> Event:
    return Event(position, b"notification", _encode(item))


def read(tx: Tx, core: Core, items: Items, after: int, apps: dict[int, int]) -> News:
    """`apps` has the app of each user with a stream. The event loop may change it meanwhile."""
    head = tx.counter("position")
    if head <= after:
        return News(after, False, {}, set())
    apps, up_to = apps.copy(), _end_of_reading(tx, after, min(head, after + _POSITIONS))
    reached, concerned = _audiences(tx, core, following.arrived(tx, after, up_to), apps)
    retracted: list[Arrived] = []
    for user, notification in changes.between(tx, after, up_to):
        if user == changes.EVERYONE and notification:
            retracted += following.arrivals_of(tx, notification)
        elif user in apps:
            concerned.add(user)
    holders, unsure = _audiences(tx, core, retracted, apps)
    concerned.update(unsure, *holders.values())

    shared = _shared_items(tx, items, reached, apps)
    events: defaultdict[int, list[Event]] = defaultdict(list)
    for position, users in reached.items():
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
    tx: Tx, items: Items, reached: dict[int, list[int]], apps: dict[int, int]
) -> dict[int, InboxItem]:
    by_app: defaultdict[int, list[int]] = defaultdict(list)
    for position, users in reached.items():
        by_app[apps[users[0]]].append(position)
    for app, positions in by_app.items():
        # Any user will do, since only what is the same for all is used.
        items.at(tx, app, reached[positions[0]][0], positions)
    return items.shared.get_many(reached)


def _audiences(
    tx: Tx, core: Core, arrivals: list[Arrived], apps: dict[int, int]
) -> tuple[dict[int, list[int]], set[int]]:
    """By position, the users with a stream whom it has reached. And those of whom only a replay can tell."""
    reached = {a.position: [user for user in a.users or () if user in apps] for a in arrivals}
    unsure: set[int] = set()
    if merged := {arrival.position: arrival.notification for arrival in arrivals if arrival.users is None}:
        broadcasts = following.broadcasts_at(tx, set(apps.values()), list(merged))
        ids = [merged[broadcast.position] for broadcast in broadcasts]
        entries, loaded = notifications.entries(tx, ids), core.library.load(tx, ids)
        for app in {broadcast.app for broadcast in broadcasts}:
            users = [user for user, own in apps.items() if own == app]
            of_app = [broadcast for broadcast in broadcasts if broadcast.app == app]
            topics = {topic for broadcast in of_app for topic in broadcast.topics}
            if len(topics) > _TOPICS_SEARCHED:
                unsure.update(users)
                continue
            listening = {topic: following.listeners(tx, topic, users) for topic in topics}
            for broadcast in of_app:
                number = merged[broadcast.position]
                listeners = [each for topic in broadcast.topics for each in listening[topic]]
                reached[broadcast.position], settled = merge.foresee(
                    tx, entries[number], loaded[number].plan, broadcast, listeners
                )
                unsure |= apps.keys() & settled
    return {position: users for position, users in reached.items() if users}, unsure
