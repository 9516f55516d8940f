"""Signing in and out, and picking an app."""

import re

from tidings.api.call import Call
from tidings.api.routes import admin
from tidings.api.routing import Access, Content, Routes
from tidings.errors import Forbidden, Unauthorized
from tidings.web import cookies
from tidings.web.console import sessions
from tidings.web.console.drawing import draw
from tidings.web.console.forms import Fields, Redraw
from tidings.web.console.pages import SIGN_IN, Pages
from tidings.web.console.visit import Visit, redirect
from tidings.web.page import HTML

routes = Pages()
front_door = Routes("Pages")

_OWN_PAGE = re.compile(r"/console(?:[/?][!-~]*)?")


@routes.add(f"GET {SIGN_IN}", access=Access.OPEN)
async def sign_in_page(call: Call) -> Content:
    return _sign_in_form(Fields(call.query), None, 200)


@routes.add(f"POST {SIGN_IN}", access=Access.OPEN)
async def sign_in(call: Call) -> Content:
    cookies.check_origin(call)
    form = Fields(await call.body())
    try:
        cookie = await sessions.begin(call, form.get("key"))
    except Unauthorized:
        return _sign_in_form(form, "That `key` is unknown or revoked.", 403)
    except Forbidden as error:
        return _sign_in_form(form, error.detail, 403)
    return redirect(form.get("next") if _OWN_PAGE.fullmatch(form.get("next")) else "/console", cookie)


@front_door.add("GET /", access=Access.OPEN)
@routes.add("GET /console/", access=Access.OPEN)
async def drop_slash(call: Call) -> Content:
    return redirect("/console")


@routes.page("/console/switch")
async def app_picker(visit: Visit) -> Content:
    return visit.show(
        "switch.html", apps=await visit.api(admin.list_apps, query=visit.query.filled("cursor"))
    )


@routes.form("/console/switch", page=app_picker)
async def switch_app(visit: Visit) -> Content:
    return redirect("/console", await sessions.switch_app(visit.call, visit.session, visit.form.get("app")))


@routes.add("POST /console/sign-out", access=Access.OPEN)
async def sign_out(call: Call) -> Content:
    cookies.check_origin(call)
    return redirect(SIGN_IN, await sessions.end(call))


def _sign_in_form(fields: Fields, error: str | None, status: int) -> Content:
    fields.pairs.insert(0, ("_form", SIGN_IN))
    return Content(HTML, draw("sign_in.html", next=fields.get("next"), redraw=Redraw(fields, error)), status)
