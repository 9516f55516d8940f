"""Writing a notification: its audience, its previews, a test, and the send."""

from collections import Counter
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec

from tidings import clock
from tidings.actions.rehearsing import DryRun
from tidings.actions.templating import Rendered
from tidings.api.routes import notifications, templates, topics, users
from tidings.api.routing import Content
from tidings.errors import Invalid, NotFound
from tidings.web.console import entries
from tidings.web.console.forms import Fields
from tidings.web.console.pages import Pages
from tidings.web.console.visit import Visit

routes = Pages()

_CONFIRM_ABOVE = 100
_WORDS = ("title", "body", "html")


@routes.page("/console/compose")
async def compose_page(visit: Visit, **outcome: Any) -> Content:
    saved = await visit.api(templates.list_templates, query={"limit": 200})
    return visit.show(
        "compose.html",
        templates=[template.name for template in saved.items],
        channels=entries.CHANNELS,
        **outcome,
    )


@routes.preview("/console/compose/preview")
async def preview(visit: Visit) -> Content:
    form = visit.form
    if not (any(_audience(form).values()) and form.filled(*_WORDS, "template", "topics", "data")):
        return visit.show("compose_preview.html")
    rehearsal = await _rehearse(visit)
    samples = await _samples(visit, rehearsal)
    reasons = {
        channel: Counter(
            d.detail or d.reason for d in rehearsal.deliveries if d.reason and d.channel == channel
        ).most_common(3)
        for channel in samples
    }
    return visit.show("compose_preview.html", rehearsal=rehearsal, samples=samples, reasons=reasons)


@routes.form("/console/compose/test", page=compose_page)
async def send_test(visit: Visit) -> Content:
    """It goes at once to one user, as it would through the topics."""
    tester = visit.form.get("tester")
    try:
        await visit.api(users.get_user, user=tester)
    except (NotFound, Invalid):
        raise Invalid("`tester` must be the id of a user, such as your own.") from None
    body = await _with_topic_defaults(visit) | {"to": {"users": [tester]}, "send_at": None}
    return await compose_page(visit, test=await visit.api(notifications.send, body=body))


@routes.form("/console/compose", page=compose_page)
async def send(visit: Visit) -> Content:
    if not visit.form.get("confirmed") and (rehearsal := await _rehearse(visit)).audience > _CONFIRM_ABOVE:
        return await compose_page(visit, to_confirm=rehearsal, send_at=_send_at(visit.form))
    receipt = await visit.api(notifications.send, body=_request(visit.form))
    assert not isinstance(receipt, Content)  # Only a dry run is answered so.
    message = " ".join(["Scheduled." if receipt.state == "scheduled" else "Sent.", *receipt.warnings])
    return visit.done(message, to=f"/console/notifications/{receipt.id}")


def _request(form: Fields) -> dict[str, Any]:
    return form.filled(*_WORDS, "url", "template", "priority", "category", "task", "ttl", "track_links") | {
        "to": _audience(form),
        "data": form.json("data"),
        "channels": form.all("channels") or None,
        "send_at": _send_at(form),
    }


def _audience(form: Fields) -> dict[str, list[str]]:
    return {name: entries.lines(form, name) for name in ("topics", "users")}


def _send_at(form: Fields) -> datetime | None:
    if not form.get("send_at"):
        return None
    try:
        zone = ZoneInfo(form.get("zone") or "UTC")
        moment = datetime.fromisoformat(form.get("send_at")).replace(tzinfo=zone)
    except (ValueError, ZoneInfoNotFoundError, OSError):
        raise Invalid("`send_at` must be a date and a time, in a known time zone.") from None
    if clock.from_datetime(moment) < clock.now():
        raise Invalid("`send_at` has passed. Choose a later time, or leave it empty to send now.")
    return moment


async def _rehearse(visit: Visit) -> DryRun:
    reply: Any = await visit.api(notifications.send, body=_request(visit.form) | {"dry_run": True})
    return msgspec.json.decode(reply.body, type=DryRun)


async def _with_topic_defaults(visit: Visit) -> dict[str, Any]:
    request = _request(visit.form)
    fields = ["channels", "via", "from", "reply_to", *(() if visit.form.filled(*_WORDS) else ("template",))]
    for name in request["to"]["topics"][:100]:
        try:
            topic = msgspec.to_builtins(await visit.api(topics.get_topic, topic=name))
        except NotFound:
            continue
        request |= {field: request.get(field) or topic[field] for field in fields}
    return request


async def _samples(visit: Visit, rehearsal: DryRun) -> dict[str, tuple[str | None, Rendered]]:
    """For each channel, one recipient, if any would get it, and their words."""
    request, samples = await _with_topic_defaults(visit), {}
    for channel in dict.fromkeys([*(request["channels"] or ()), *rehearsal.counts]):
        reached = (d for d in rehearsal.deliveries if d.channel == channel and (d.title or d.body))
        forecast = next(reached, None)
        reader = forecast.user if forecast else None
        if template := request.get("template"):
            try:
                known = reader and (await visit.api(users.get_user, user=reader)).id
            except NotFound:  # The send itself would create them.
                known = None
            scene = {
                "user": known or {"id": reader or "sample"},
                "data": request["data"],
                "channels": [channel],
            }
            words = (await visit.api(templates.preview_template, name=template, body=scene)).channels[channel]
        else:
            body = forecast.body if forecast else request.get("body")
            words = Rendered(request.get("title"), body, request.get("html"), request.get("url"))
        samples[channel] = reader, words
    return samples
