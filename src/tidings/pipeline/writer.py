"""What a template is shown, and rendering it for one reader after another."""

from dataclasses import dataclass
from typing import Any

from tidings import clock
from tidings.audience import users
from tidings.audience.users import User
from tidings.deliveries.models import Notification, Text
from tidings.deliveries.status import Channel
from tidings.pipeline.core import Core
from tidings.storage.transaction import Tx
from tidings.templates.contexts import OF_ACTOR, person
from tidings.templates.template import Template


@dataclass(slots=True)
class Writer:
    """Renders one notification on one channel."""

    template: Template
    channel: str
    shared: dict[str, Any]
    url: str | None = None
    # What is the same for all with one locale and timezone, if the template reads nothing of the recipient.
    alike: dict[tuple[str | None, str | None], Text] | None = None

    def write(self, user: User | None, unsubscribe_url: str | None = None, *, lenient: bool = False) -> Text:
        reader = person(user)
        locale, timezone = place = reader["locale"], reader["timezone"]
        if self.alike and (text := self.alike.get(place)):
            return text
        context = {**self.shared, "user": reader, "unsubscribe_url": unsubscribe_url}
        text = self.template.render(self.channel, locale, timezone, context, lenient=lenient)
        if self.url:
            text = Text(text.title, text.body, text.html, self.url)
        if self.alike is not None:
            self.alike[place] = text
        return text


def writer_of(
    tx: Tx, core: Core, notification: Notification, channel: Channel, known: dict[int, User] | None = None
) -> Writer:
    """`known` holds its actor, for a caller who has read many at once."""
    plan = notification.plan
    template = core.templates.load(tx, plan.template or 0)
    if known is None:
        known = users.by_number(tx, [plan.actor] if plan.actor and template.uses & {"actor", "items"} else [])
    own = item(notification, known)
    shared = {"data": own["data"], "actor": own["actor"], "items": [own], "count": 1}
    is_personal = "user" in template.uses or (channel is Channel.email and "unsubscribe_url" in template.uses)
    return Writer(template, channel.name, shared, notification.content.url, None if is_personal else {})


def item(notification: Notification, known: dict[int, User]) -> dict[str, Any]:
    content, plan = notification.content, notification.plan
    # One who was erased since has no name, and fails nobody's message.
    actor = plan.actor and person(known.get(plan.actor))
    return {
        "id": str(notification.id),
        "title": content.title,
        "body": content.body,
        "url": content.url,
        "data": plan.variables or content.data or {},
        "actor": actor and {key: actor[key] for key in OF_ACTOR},
        "created_at": clock.to_datetime(plan.due_at).isoformat(),
    }
