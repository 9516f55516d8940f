"""The lanes, the brake, and the weights of tasks."""

from tidings import inputs
from tidings.api.routes import providers, queues
from tidings.api.routing import Content
from tidings.queue.lanes import EVENTS, INBOX
from tidings.web.console.forms import Fields
from tidings.web.console.pages import Pages
from tidings.web.console.visit import Visit

routes = Pages()

_PAGE = "/console/queues"
_MOST = {"limit": 1000}


@routes.page(_PAGE)
async def queue_list(visit: Visit) -> Content:
    page = await visit.api(queues.list_queues, query=visit.query.filled("cursor"))
    own = [provider.name for provider in (await visit.api(providers.list_providers, query=_MOST)).items]
    waited_for = [lane.provider for lane in page.items if lane.provider]
    return visit.show(
        "queues.html",
        page=page,
        tasks=sorted({lane.task for lane in page.items if lane.task}),
        providers=sorted({INBOX, EVENTS, *own, *waited_for}),
    )


@routes.form(f"{_PAGE}/pause", page=queue_list)
async def pause(visit: Visit) -> Content:
    await visit.api(queues.pause_queues, body=_scope(visit.form))
    return visit.done("The brake is on. Sends are still accepted, and wait.", to=_PAGE)


@routes.form(f"{_PAGE}/resume", page=queue_list)
async def resume(visit: Visit) -> Content:
    left = (await visit.api(queues.resume_queues, body=_scope(visit.form))).brakes
    return visit.done("That brake is off. Others are still on." if left else "The brake is off.", to=_PAGE)


@routes.form(f"{_PAGE}/weight", page=queue_list)
async def weigh(visit: Visit) -> Content:
    await visit.api(queues.weigh_task, task=visit.form.raw("task"), body={"weight": visit.form.get("weight")})
    return visit.done("The weight was set.", to=_PAGE)


@routes.page(f"{_PAGE}/cancel")
async def confirm_cancel(visit: Visit) -> Content:
    scope = inputs.convert(_scope(visit.form if visit.form.pairs else visit.query), queues.Scope)
    page, reach = await visit.api(queues.list_queues, query=_MOST), scope.within(visit.call.app)
    lanes = [lane for lane in page.items if reach.covers(lane.task or "", lane.provider or "")]
    return visit.show("queue_cancel.html", scope=scope, lanes=lanes, has_more=bool(page.next))


@routes.form(f"{_PAGE}/cancel", page=confirm_cancel)
async def cancel(visit: Visit) -> Content:
    count = (await visit.api(queues.cancel_queues, body=_scope(visit.form))).notifications
    return visit.done(f"Cancelled what waited of {count:,} notification{'s' * (count != 1)}.", to=_PAGE)


def _scope(fields: Fields) -> dict[str, str]:
    """Not trimmed: a task's name may be a space, and no name at all would mean the whole app."""
    return {name: value for name in ("task", "provider") if (value := fields.raw(name))}
