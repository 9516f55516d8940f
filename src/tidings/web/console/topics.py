"""Topics and their subscribers."""

from tidings.api.routes import templates, topics
from tidings.api.routing import Content
from tidings.web.console import entries
from tidings.web.console.drawing import segment
from tidings.web.console.pages import Pages
from tidings.web.console.visit import Visit

routes = Pages()

_STANDINGS = {
    "everything": {"notify": True, "muted": False},
    "inbox": {"notify": False, "muted": False},
    "muted": {"muted": True},
}


@routes.page("/console/topics")
async def topic_list(visit: Visit) -> Content:
    page = await visit.api(topics.list_topics, query=visit.query.filled("cursor"))
    return visit.show("topics.html", page=page)


@routes.form("/console/topics", page=topic_list)
async def add_topic(visit: Visit) -> Content:
    topic = visit.form.get("topic")
    if await entries.exists(visit, topics.get_topic, topic=topic):
        return visit.done("That topic was there already.", to=_page_of(topic))
    await visit.api(topics.save_topic, topic=topic, body=visit.form.filled("name"))
    return visit.done("The topic was created.", to=_page_of(topic))


@routes.page("/console/topics/{topic}")
async def topic_page(visit: Visit, topic: str) -> Content:
    found = await visit.api(topics.get_topic, topic=topic)
    query = visit.query.filled("cursor") | {"limit": 25}
    saved = await visit.api(templates.list_templates, query={"limit": 200})
    return visit.show(
        "topic.html",
        topic=found,
        page=await visit.api(topics.list_subscribers, topic=topic, query=query),
        templates=[template.name for template in saved.items],
        channels=entries.CHANNELS,
        carriers=await entries.carriers(visit, found.via),
    )


@routes.form("/console/topics/{topic}", page=topic_page)
async def save_settings(visit: Visit, topic: str) -> Content:
    form = visit.form
    body = entries.send_defaults(form) | {name: form.get(name) or None for name in ("name", "template")}
    await visit.api(topics.save_topic, topic=topic, body=body | {"public": bool(form.get("public"))})
    return visit.done("The settings were saved.", to=_page_of(topic))


@routes.form("/console/topics/{topic}/subscribers", page=topic_page)
async def subscribe(visit: Visit, topic: str) -> Content:
    body = {"users": entries.lines(visit.form, "users")} | visit.form.filled("resubscribe")
    result = await visit.api(topics.subscribe_many, topic=topic, body=body)
    left = f" {result.unsubscribed:,} had unsubscribed, and stayed out." if result.unsubscribed else ""
    return visit.done(f"Subscribed {result.subscribed:,}.{left}", to=_page_of(topic))


@routes.form("/console/topics/{topic}/subscription", page=topic_page)
async def change_subscription(visit: Visit, topic: str) -> Content:
    """By the call for many, since the one for a single user would undo an unsubscribe made meanwhile."""
    body = {"users": [visit.form.raw("user")]} | _STANDINGS.get(visit.form.get("gets"), {})
    result = await visit.api(topics.subscribe_many, topic=topic, body=body)
    message = "They have unsubscribed meanwhile." if result.unsubscribed else "The subscription was changed."
    return visit.done(message, to=_page_of(topic))


@routes.form("/console/topics/{topic}/unsubscribe", page=topic_page)
async def unsubscribe(visit: Visit, topic: str) -> Content:
    await visit.api(topics.unsubscribe, topic=topic, user=visit.form.raw("user"))
    return visit.done("The user was unsubscribed.", to=_page_of(topic))


def _page_of(topic: str) -> str:
    return f"/console/topics/{segment(topic)}"
