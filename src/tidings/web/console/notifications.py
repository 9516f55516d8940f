"""Notifications: the list, and what became of each recipient of one."""

from collections.abc import Mapping
from typing import get_args

from tidings.api.routes import notifications
from tidings.api.routing import Content
from tidings.errors import Invalid
from tidings.web.console.pages import Pages
from tidings.web.console.visit import Visit

routes = Pages()

_PAGE = {"limit": 25}
# Each stage of the funnel, with the statuses of the deliveries that have come at least so far.
_STAGES = {
    "Dispatched": ("dispatched", "delivered", "opened", "undelivered"),
    "Delivered": ("delivered", "opened"),
    "Opened": ("opened",),
}
_STEERING = {
    "pause": (notifications.pause, "Paused."),
    "resume": (notifications.resume, "Resumed."),
    "cancel": (notifications.cancel, "Cancelled. Inboxes keep what has reached them."),
    "retract": (notifications.retract, "Cancelled, and taken out of every inbox."),
}


@routes.page("/console/notifications")
async def notification_list(visit: Visit) -> Content:
    query = visit.query.filled("state", "topic", "task", "cursor")
    page = await visit.api(notifications.list_notifications, query=query | _PAGE)
    return visit.show("notifications.html", page=page, is_filtered=bool(query))


@routes.page("/console/notifications/{notification}")
async def notification_page(visit: Visit, notification: int) -> Content:
    shown = await visit.api(notifications.get_notification, notification=notification)
    query = visit.query.filled("user", "status", "channel", "cursor") | _PAGE
    return visit.show(
        "notification.html",
        notification=shown,
        funnels={channel: _funnel(channel, counts) for channel, counts in shown.counts.items()},
        statuses=list(get_args(notifications.StatusName)),
        deliveries=await visit.api(notifications.list_deliveries, notification=notification, query=query),
    )


@routes.form("/console/notifications/{notification}/steer", page=notification_page)
async def steer(visit: Visit, notification: int) -> Content:
    if (chosen := _STEERING.get(visit.form.get("action"))) is None:
        raise Invalid(f"`action` must be one of {', '.join(_STEERING)}.")
    await visit.api(chosen[0], notification=notification)
    return visit.done(chosen[1], to=visit.path)


@routes.form("/console/notifications/{notification}/retry", page=notification_page)
async def retry(visit: Visit, notification: int) -> Content:
    await visit.api(notifications.retry, notification=notification, body=visit.form.filled("expired"))
    return visit.done("Trying again.", to=visit.path)


def _funnel(channel: str, counts: Mapping[str, int]) -> list[tuple[str, int]]:
    """An inbox has no provider, and its reads are not counted by notification."""
    stages = ["Delivered"] if channel == "inbox" else list(_STAGES)
    reached = ((stage, sum(counts.get(status, 0) for status in _STAGES[stage])) for stage in stages)
    return [("Recipients", sum(counts.values())), *reached]
