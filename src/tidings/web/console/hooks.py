"""The URLs to which an app's events are posted."""

from typing import Any, get_args

from tidings.api.routes import providers
from tidings.api.routing import Content
from tidings.web.console.pages import Pages
from tidings.web.console.visit import Visit

routes = Pages()

_PAGE = "/console/providers/-/hooks"


@routes.page(_PAGE)
async def hook_list(visit: Visit, **outcome: Any) -> Content:
    page = await visit.api(providers.list_hooks, query=visit.query.filled("cursor"))
    return visit.show("hooks.html", page=page, events=get_args(providers.EventName), **outcome)


@routes.form(_PAGE, page=hook_list)
async def add_hook(visit: Visit) -> Content:
    body = {"url": visit.form.get("url"), "events": visit.form.all("events")}
    return await _with_secret(visit, await visit.api(providers.add_hook, body=body))


@routes.form(_PAGE + "/{hook}/rotate", page=hook_list)
async def rotate(visit: Visit, hook: int) -> Content:
    body = visit.form.filled("grace")
    return await _with_secret(visit, await visit.api(providers.rotate_hook_secret, hook=hook, body=body))


@routes.form(_PAGE + "/{hook}/delete", page=hook_list)
async def delete(visit: Visit, hook: int) -> Content:
    await visit.api(providers.delete_hook, hook=hook)
    return visit.done("The hook was deleted.", to=_PAGE)


async def _with_secret(visit: Visit, hook: providers.Hook) -> Content:
    visit.form.pairs.clear()
    return await hook_list(visit, secret=hook.secret)
