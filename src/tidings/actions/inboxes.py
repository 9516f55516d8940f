"""Reading an inbox and changing its items. There is one path: what is outstanding is copied in first."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import msgspec

from tidings.actions.inbox_items import Items
from tidings.actions.views import InboxItem
from tidings.audience import subscriptions, users
from tidings.errors import NotFound
from tidings.inbox import news, store
from tidings.inbox.store import ItemState
from tidings.pipeline import merge
from tidings.pipeline.core import Core
from tidings.storage.transaction import Tx

T = TypeVar("T")

NEWEST = 2**62
# Past this many broadcasts since the user's mark, moving the mark is cheaper than looking at them.
_LOOKED_AT = 200
_GLANCE = 100
_UNREAD, _READ = ItemState.unread, ItemState.read


class Page(NamedTuple):
    items: list[InboxItem]
    # The position to go on from, if there is more.
    before: int | None
    unread: int
    # The position that it shows the inbox at: a stream that starts there goes on from it.
    position: int


class _Unsure(NamedTuple):
    user: int
    # The topics of the broadcasts since their mark.
    topics: list[int]
    position: int


class Inboxes:
    def __init__(self, core: Core) -> None:
        self._core = core
        self.items = Items(core)

    async def read(self, app: int, user: str, before: int, limit: int, unread_only: bool) -> Page:
        core = self._core
        run = core.database.glance if limit <= _GLANCE else core.database.read
        up_to = _UNREAD if unread_only else _READ
        found = await run(self._read_if_current, app, user, before, limit, up_to)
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
        return await run(self._read, app, number, before, limit, up_to, seen)

    async def set_state(self, app: int, user: str, notification: int, state: ItemState) -> None:
        if not await self._change(
            app, user, lambda tx, number, at: store.set_state(tx, number, notification, state, at)
        ):
            raise NotFound("The user's inbox has no item with that id.")

    async def read_all(self, app: int, user: str) -> None:
        await self._change(app, user, store.read_all)

    async def _change(self, app: int, user: str, change: Callable[[Tx, int, int], T]) -> T | None:
        def write(tx: Tx) -> T | None:
            if (found := users.find(tx, app, user)) is None:
                return None
            # Taken first, so that no broadcast slips in under it once the user is caught up.
            position = tx.take("position")
            if store.broadcasts_since(tx, app, found.merged_to, 1):
                self._core.directory.before_change(tx, [found.number])
            tx.after_commit(self._core.pubsub.publish, news.CHANGED, found.number)
            return change(tx, found.number, position)

        return await merge.caught_up(self._core, lambda: self._core.database.write(write))

    def _read_if_current(
        self, tx: Tx, app: int, user: str, before: int, limit: int, up_to: ItemState
    ) -> Page | _Unsure:
        found = store.standing(tx, app, user)
        if found is None:
            return Page([], None, 0, tx.counter("position"))
        number, mark = found.user, found.mark
        if found.latest > mark:
            return _Unsure(number, store.broadcasts_since(tx, app, mark, _LOOKED_AT), found.head)
        return self._read(tx, app, number, before, limit, up_to, found.head)

    def _read(
        self, tx: Tx, app: int, user: int, before: int, limit: int, up_to: ItemState, seen: int
    ) -> Page:
        is_first, before = before == NEWEST, min(before, seen + 1)
        if is_first and (rows := store.whole(tx, user, before, up_to)) is not None:
            unread = [state for _, state in rows].count(_UNREAD)
        else:
            rows = store.page(tx, user, before, limit + 1, up_to)
            (unread,) = store.count_unread(tx, [(user, seen)])

        shown = dict(rows[:limit])
        items = self.items.at(tx, app, user, shown)
        replace = msgspec.structs.replace
        page = [replace(items[at], read=True) if state else items[at] for at, state in shown.items()]
        return Page(page, rows[limit - 1][0] if len(rows) > limit else None, unread, seen)
