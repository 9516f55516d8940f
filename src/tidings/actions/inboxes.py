"""Reading an inbox and changing its items. There is one path: what is outstanding is copied in first."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from tidings import clock
from tidings.actions.views import InboxItem
from tidings.audience import subscriptions, topics, users
from tidings.errors import NotFound
from tidings.inbox import store
from tidings.inbox.store import ItemState
from tidings.pipeline import merge
from tidings.pipeline.core import Core
from tidings.storage.transaction import Tx

T = TypeVar("T")

NEWEST = 2**62
# Past this many broadcasts since the user's mark, moving the mark is cheaper than looking at them.
_LOOKED_AT = 200
_GLANCE = 100


class Page(NamedTuple):
    items: list[InboxItem]
    # The position to go on from, if there is more.
    before: int | None
    unread: int


class _Unsure(NamedTuple):
    user: int
    # The topics of the broadcasts since their mark.
    topics: list[int]
    position: int


async def read(core: Core, app: int, user: str, before: int, limit: int, unread_only: bool) -> Page:
    run = core.database.glance if limit <= _GLANCE else core.database.read
    up_to = ItemState.unread if unread_only else ItemState.read
    found = await run(_read_if_current, core, app, user, before, limit, up_to)
    if isinstance(found, Page):
        return found

    number, seen = found.user, found.position
    own = await core.directory.topics_of_user.through(
        number, lambda: core.database.glance(subscriptions.topic_ids, number), lambda ids: 4 + len(ids)
    )
    if len(found.topics) >= _LOOKED_AT or not own.isdisjoint(found.topics):
        write = core.database.write
        while not await write(merge.catch_up, core.library, [number]):
            write = core.database.write_bulk  # One who is far behind must not hold up the accepts.
    # What has arrived since the check is left for the next read: a broadcast may lie uncopied below it.
    return await run(_read, core, app, number, min(before, seen + 1), limit, up_to, before == NEWEST)


async def set_state(core: Core, app: int, user: str, notification: int, state: ItemState) -> None:
    if not await _change(
        core, app, user, lambda tx, number: store.set_state(tx, number, notification, state)
    ):
        raise NotFound("The user's inbox has no item with that id.")


async def read_all(core: Core, app: int, user: str) -> None:
    await _change(core, app, user, store.read_all)


async def _change(core: Core, app: int, user: str, change: Callable[[Tx, int], T]) -> T | None:
    def write(tx: Tx) -> T | None:
        if (found := users.find(tx, app, user)) is None:
            return None
        if store.broadcasts_since(tx, app, found.merged_to, 1):
            core.directory.before_change(tx, [found.number])
        return change(tx, found.number)

    return await merge.caught_up(core, lambda: core.database.write(write))


def _read_if_current(
    tx: Tx, core: Core, app: int, user: str, before: int, limit: int, up_to: ItemState
) -> Page | _Unsure:
    found = users.find_mark(tx, app, user)
    if found is None:
        return Page([], None, 0)
    number, mark = found
    if published := store.broadcasts_since(tx, app, mark, _LOOKED_AT):
        return _Unsure(number, published, tx.counter("position"))
    return _read(tx, core, app, number, before, limit, up_to, before == NEWEST)


def _read(
    tx: Tx, core: Core, app: int, user: int, before: int, limit: int, up_to: ItemState, is_first: bool
) -> Page:
    rows = store.page(tx, user, before, limit + 1, up_to)
    more, rows = len(rows) > limit, rows[:limit]
    notifications = core.library.load(tx, [row.notification for row in rows])
    items = []
    for row in rows:
        content = notifications[row.notification].content
        names = content.topics
        if len(names) > 1 or (names and notifications[row.notification].plan.users):
            names = _own_topics(tx, app, user, names)
        items.append(
            InboxItem(
                str(row.notification),
                content.title,
                content.body,
                content.url,
                content.data or {},
                names[0] if names else None,
                content.actor,
                content.category,
                row.state is ItemState.read,
                clock.to_datetime(row.arrived_at),
            )
        )
    whole = is_first and not more
    unread = sum(not item.read for item in items) if whole else store.count_unread(tx, user)
    return Page(items, rows[-1].position if more else None, unread)


def _own_topics(tx: Tx, app: int, user: int, names: tuple[str, ...]) -> tuple[str, ...]:
    """Of a send's topics, a user is shown only one that they have been in."""
    found = topics.find_many(tx, [(app, name) for name in names])
    edges = subscriptions.flags_of(tx, [(topic.id, user) for topic in found.values()])
    return tuple(name for name in names if (app, name) in found and (found[app, name].id, user) in edges)
