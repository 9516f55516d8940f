"""Users: all that decides whether one gets something, beside all that was sent to them."""

from itertools import groupby

from tidings.actions import statuses, views
from tidings.api.call import Call
from tidings.api.routes import preferences, receipts, topics, users
from tidings.api.routing import Content
from tidings.deliveries import notifications
from tidings.storage.transaction import Tx
from tidings.web.console import entries
from tidings.web.console.pages import Pages
from tidings.web.console.visit import Visit

routes = Pages()

_PROFILE = ("name", "email", "phone", "locale", "timezone")


@routes.page("/console/users")
async def user_list(visit: Visit) -> Content:
    return visit.show(
        "users.html", page=await visit.api(users.list_users, query=visit.query.filled("cursor"))
    )


@routes.page("/console/users/{user}")
async def user_page(visit: Visit, user: str) -> Content:
    person = await visit.api(users.get_user, user=user)
    timeline = await visit.api(users.timeline, user=user, query=visit.query.filled("cursor") | {"limit": 30})
    later_topics = {"cursor": visit.query.get("topics") or None, "limit": 20}
    suppressed = [
        entry
        for address in filter(None, (person.email, person.phone))
        for entry in (await visit.api(receipts.list_suppressions, query={"address": address})).items
    ]
    return visit.show(
        "user.html",
        user=person,
        timeline=timeline,
        events=await visit.call.core.database.read(_by_notification, visit.call, timeline.items),
        devices=await visit.api(users.list_devices, user=user, query={"limit": 100}),
        subscriptions=await visit.api(topics.list_subscriptions, user=user, query=later_topics),
        blocks=await visit.api(users.list_blocks, user=user, query={"limit": 20}),
        preferences=await visit.api(preferences.get_preferences, user=user),
        suppressed=suppressed,
        channels=entries.CHANNELS,
    )


@routes.form("/console/users/{user}", page=user_page)
async def save_profile(visit: Visit, user: str) -> Content:
    await visit.api(users.get_user, user=user)  # Saving would bring back one who was erased meanwhile.
    form = visit.form
    body = (
        dict.fromkeys(_PROFILE)
        | form.filled(*_PROFILE)
        | {"quiet_hours": form.filled("start", "end") or None}
    )
    await visit.api(users.save_user, user=user, body=body)
    return visit.done("Saved.", to=visit.path)


@routes.form("/console/users/{user}/preferences", page=user_page)
async def save_preferences(visit: Visit, user: str) -> Content:
    await visit.api(users.get_user, user=user)
    choices = dict.fromkeys(entries.CHANNELS) | visit.form.filled(*entries.CHANNELS)
    await visit.api(preferences.save_preferences, user=user, body={"channels": choices})
    return visit.done("Saved.", to=visit.path)


@routes.form("/console/users/{user}/devices/{device}/delete", page=user_page)
async def delete_device(visit: Visit, user: str, device: int) -> Content:
    await visit.api(users.delete_device, user=user, device=device)
    return visit.done("The device is deleted.", to=visit.path)


@routes.form("/console/users/{user}/unsubscribe", page=user_page)
async def unsubscribe(visit: Visit, user: str) -> Content:
    await visit.api(topics.unsubscribe, user=user, topic=visit.form.raw("topic"))
    return visit.done("Unsubscribed.", to=visit.path)


@routes.form("/console/users/{user}/erase", page=user_page)
async def erase(visit: Visit, user: str) -> Content:
    await visit.api(users.erase_user, user=user)
    return visit.done("The user is erased.", to="/console/users")


def _by_notification(
    tx: Tx, call: Call, deliveries: list[views.Delivery]
) -> list[tuple[views.Notification, list[views.Delivery]]]:
    sent = notifications.entries(tx, [int(delivery.notification) for delivery in deliveries])
    shown = {each.id: each for each in statuses.describe(tx, call.core, list(sent.values()))}
    groups = groupby(deliveries, lambda delivery: delivery.notification)
    return [(shown[number], list(group)) for number, group in groups if number in shown]
