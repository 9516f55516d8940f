"""The first page."""

from tidings.api.routing import Content
from tidings.web.console.pages import Pages
from tidings.web.console.visit import Visit

routes = Pages()


@routes.page("/console")
async def overview(visit: Visit) -> Content:
    return visit.show("overview.html")
