"""Apps, keys and registration. The API refuses all of this to an app's own key."""

from typing import Any

from tidings.api.routes import admin
from tidings.api.routing import Content
from tidings.apps import store as apps
from tidings.web.console.drawing import segment
from tidings.web.console.pages import Pages
from tidings.web.console.visit import Visit

routes = Pages()

_APPS, _KEYS = "/console/access", "/console/access/keys"


@routes.page(_APPS)
async def app_list(visit: Visit) -> Content:
    return visit.show("apps.html", page=await visit.api(admin.list_apps, query=visit.query.filled("cursor")))


@routes.form(_APPS, page=app_list)
async def add_app(visit: Visit) -> Content:
    app = await visit.api(admin.create_app, body={"name": visit.form.get("name")})
    return visit.done("The app was created. Its callers need a key.", to=_page_of(app.name))


@routes.page(_APPS + "/apps/{app}")
async def app_page(visit: Visit, app: str) -> Content:
    policy = await visit.api(admin.get_account_policy, app=app)
    found = await visit.call.core.database.glance(apps.get_app, app)
    return visit.show("app.html", name=found.name, weight=found.weight, policy=policy)


@routes.form(_APPS + "/apps/{app}/weight", page=app_page)
async def weigh_app(visit: Visit, app: str) -> Content:
    await visit.api(admin.weigh_app, app=app, body={"weight": visit.form.get("weight")})
    return visit.done("The weight was set.", to=_page_of(app))


@routes.form(_APPS + "/apps/{app}/accounts", page=app_page)
async def set_policy(visit: Visit, app: str) -> Content:
    """What was not changed goes on following the server's settings."""
    policy = await visit.api(admin.get_account_policy, app=app)
    chosen = {name: bool(visit.form.get(name)) for name in policy.__struct_fields__}
    changes = {name: value for name, value in chosen.items() if value != getattr(policy, name)}
    await visit.api(admin.set_account_policy, app=app, body=changes)
    return visit.done("The registration settings were saved.", to=_page_of(app))


@routes.page(_KEYS)
async def key_list(visit: Visit, **outcome: Any) -> Content:
    page = await visit.api(admin.list_keys, query=visit.query.filled("cursor"))
    names = [app.name for app in (await visit.api(admin.list_apps, query={"limit": 200})).items]
    return visit.show("keys.html", page=page, apps=names, **outcome)


@routes.form(_KEYS, page=key_list)
async def add_key(visit: Visit) -> Content:
    body = visit.form.filled("name", "scope", "app")
    if body.get("scope") == "operator":
        body.pop("app", None)
    key = await visit.api(admin.create_key, body=body)
    visit.form.pairs.clear()
    return await key_list(visit, secret=key.key)


@routes.form(_KEYS + "/{key}/revoke", page=key_list)
async def revoke_key(visit: Visit, key: int) -> Content:
    await visit.api(admin.revoke_key, key=key)
    return visit.done("The key was revoked.", to=_KEYS)


def _page_of(app: str) -> str:
    return f"{_APPS}/apps/{segment(app)}"
