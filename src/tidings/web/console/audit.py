"""The log of who did what."""

import inspect
import re

from tidings.api.routes import ROUTES, audit
from tidings.api.routing import Content
from tidings.web.console.pages import Pages
from tidings.web.console.visit import Visit

routes = Pages()


@routes.page("/console/audit")
async def audit_page(visit: Visit) -> Content:
    page = await visit.api(audit.list_audit, query=visit.query.filled("cursor"))
    actions = {entry.action for entry in page.items}
    # The first clause of what the API's reference says of each.
    labels = {
        route.handler.__name__: re.split(r"[.:]|, (?!a )", inspect.getdoc(route.handler) or "")[0]
        for route in ROUTES
        if route.handler.__name__ in actions
    }
    days = visit.call.core.settings.retention.audit_days
    labels |= {"sign_in": "Sign in", "import_users": "Import users"}
    return visit.show("audit.html", page=page, labels=labels, days=f"{days:g}")
