"""What an inbox shows at a position."""

from collections.abc import Collection

from tidings import clock
from tidings.actions.views import InboxItem
from tidings.audience import subscriptions, topics, users
from tidings.deliveries.models import Content, Text
from tidings.deliveries.notifications import REWRITTEN
from tidings.inbox import store
from tidings.pipeline import wording
from tidings.pipeline.core import Core
from tidings.storage.cache import Cache
from tidings.storage.transaction import Tx


class Items:
    def __init__(self, core: Core) -> None:
        self._core = core
        # The items that are the same for all who have them, but for being read. `at` fills it.
        self.shared: Cache[int, InboxItem] = Cache(32 << 20)
        core.pubsub.listen(REWRITTEN, lambda news: self.shared.clear() if news[1] else None)
        core.pubsub.on_gap.append(self.shared.clear)

    def at(self, tx: Tx, app: int, user: int, positions: Collection[int]) -> dict[int, InboxItem]:
        """As unread."""
        items = self.shared.get_many(positions)
        if len(items) < len(positions):
            items |= self._load(tx, app, user, [position for position in positions if position not in items])
        return items

    def warm(self, tx: Tx, positions: list[int]) -> None:
        """Loads in two queries what many readers are about to ask for."""
        if missing := list(set(positions).difference(self.shared.get_many(positions))):
            self._load(tx, 0, 0, missing)

    def _load(self, tx: Tx, app: int, user: int, positions: list[int]) -> dict[int, InboxItem]:
        arrivals = store.arrivals_at(tx, positions)
        notifications = self._core.library.load(tx, [number for _, number, _ in arrivals])
        items, reader = {}, None
        for position, number, arrived_at in arrivals:
            notification = notifications[number]
            content, names = notification.content, notification.content.topics
            differs_by_user = len(names) > 1 or bool(names and notification.plan.users)
            if not user and (differs_by_user or notification.plan.template):
                continue
            if differs_by_user:
                names = _own_topics(tx, app, user, names)
            text: Content | Text = content
            if notification.plan.template:
                reader = reader or users.by_number(tx, [user]).get(user)
                text, differs_by_user = wording.in_inbox(tx, self._core, notification, reader), True
            items[position] = InboxItem(
                id=str(number),
                title=text.title,
                body=text.body,
                url=text.url,
                data=content.data or {},
                topic=names[0] if names else None,
                actor=content.actor,
                category=content.category,
                read=False,
                created_at=clock.to_datetime(arrived_at),
            )
            if not differs_by_user:
                self.shared.put(position, items[position], notification.size)
        return items


def _own_topics(tx: Tx, app: int, user: int, names: tuple[str, ...]) -> tuple[str, ...]:
    """Of a send's topics, a user is shown only one that they have been in."""
    found = topics.find_many(tx, [(app, name) for name in names])
    edges = subscriptions.flags_of(tx, [(topic.id, user) for topic in found.values()])
    return tuple(name for name in names if (app, name) in found and (found[app, name].id, user) in edges)
