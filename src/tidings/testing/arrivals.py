"""Follows what reaches an app's simulators and inboxes, and learns from the server whose each message is."""

from dataclasses import replace

from tidings.client import Tidings
from tidings.client.models import Delivery, InboxItem, Notification
from tidings.testing import messages
from tidings.testing.messages import Message
from tidings.testing.outside import Outside


class Arrivals:
    def __init__(self, client: Tidings, outside: Outside) -> None:
        self._client, self._outside = client, outside
        self.messages: list[Message] = []
        self.deliveries: dict[str, Delivery] = {}
        self.notifications: dict[str, Notification] = {}
        self._read = dict.fromkeys(outside.carriers(), 0)
        self._in_inboxes: set[str] = set()

    def catch_up(self) -> list[Message]:
        """Returns what is new. Notifications come oldest first, and so do the messages of each service."""
        # Before the server is asked, so that it knows of every one of these.
        arrived = []
        for name, simulator in self._outside.carriers().items():
            fresh = simulator.received[self._read[name] :]
            self._read[name] += len(fresh)
            arrived += [messages.read(name, arrival) for arrival in fresh]

        in_inboxes = []
        for notification in reversed(list(self._client.notifications())):
            if notification.finished_at and notification == self.notifications.get(notification.id):
                continue
            self.notifications[notification.id] = notification
            for delivery in self._client.deliveries(notification.id):
                self.deliveries[delivery.id] = delivery
                is_there = delivery.channel == "inbox" and delivery.status in ("delivered", "opened")
                if is_there and delivery.id not in self._in_inboxes:
                    self._in_inboxes.add(delivery.id)
                    in_inboxes.append(self._inbox_message(notification, delivery))

        new = [self._placed(message) for message in in_inboxes + arrived]
        self.messages += new
        return new

    def _inbox_message(self, sent: Notification, delivery: Delivery) -> Message:
        shown: Notification | InboxItem = sent
        if sent.template and delivery.user:  # Only the item has the words as they were rendered.
            shown = next((item for item in self._client.inbox(delivery.user) if item.id == sent.id), sent)
        return Message("inbox", "inbox", shown.title, shown.body, url=shown.url, delivery=delivery.id)

    def _placed(self, message: Message) -> Message:
        if message.channel == "chat":
            return replace(message, user=self._outside.owners.get(message.raw.room))
        if (delivery := self.deliveries.get(message.delivery or "")) is None:
            return message
        sent = self.notifications[delivery.notification]
        if message.service == "onesignal" and not (message.title or sent.body or sent.template):
            # A title on its own travels as the contents.
            message = replace(message, title=message.body, body=None)
        url = message.url or sent.url
        return replace(
            message, user=delivery.user, notification=sent.id, category=sent.category, url=url, data=sent.data
        )
