"""Categories, and the app's default preferences."""

from tidings.api.routes import preferences
from tidings.api.routing import Content
from tidings.errors import Conflict
from tidings.web.console import entries
from tidings.web.console.pages import Pages
from tidings.web.console.visit import Visit

routes = Pages()

_PAGE = "/console/templates/-/categories"


@routes.page(_PAGE)
async def category_list(visit: Visit) -> Content:
    return visit.show(
        "categories.html",
        page=await visit.api(preferences.list_categories, query=visit.query.filled("cursor") | {"limit": 25}),
        defaults=(await visit.api(preferences.get_defaults)).channels,
        channels=entries.CHANNELS,
    )


@routes.form(_PAGE, page=category_list)
async def add_category(visit: Visit) -> Content:
    name = visit.form.get("name")
    if await entries.exists(visit, preferences.get_category, name=name):
        raise Conflict("There is a category of that `name` already. Choose another.")
    return await save_category(visit, name)


@routes.form(_PAGE + "/{name}", page=category_list)
async def save_category(visit: Visit, name: str) -> Content:
    form = visit.form
    body = {
        "label": form.get("label") or None,
        "required": bool(form.get("required")),
        "defaults": {channel: form.get(f"defaults.{channel}") or None for channel in entries.CHANNELS},
    }
    await visit.api(preferences.save_category, name=name, body=body)
    return visit.done("The category was saved.", to=_PAGE)


@routes.form(_PAGE + "/{name}/delete", page=category_list)
async def delete_category(visit: Visit, name: str) -> Content:
    await visit.api(preferences.delete_category, name=name)
    return visit.done("The category was deleted.", to=_PAGE)


@routes.form("/console/templates/-/defaults", page=category_list)
async def save_defaults(visit: Visit) -> Content:
    chosen = visit.form.all("channels")
    channels = {channel: None if channel in chosen else False for channel in entries.CHANNELS}
    await visit.api(preferences.save_defaults, body={"channels": channels})
    return visit.done("The defaults were saved.", to=_PAGE)
