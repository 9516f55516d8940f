"""The search box. With one exact answer it goes straight there."""

from urllib.parse import urlencode

from tidings.actions import searching
from tidings.api.routing import Content
from tidings.web.console.drawing import segment
from tidings.web.console.pages import Pages
from tidings.web.console.visit import Visit, redirect

routes = Pages()

_LONGEST = 400


@routes.page("/console/search")
async def search(visit: Visit) -> Content:
    call, text = visit.call, visit.query.get("q")[:_LONGEST]
    found = await call.core.database.read(searching.search, call.core, call.app, text)
    places = [f"/console/users/{segment(user.id)}" for user in found.users]
    places += (f"/console/topics/{segment(topic)}" for topic in found.topics)
    if found.notification:
        delivery = {"channel": found.channel, "user": found.recipient}
        query = urlencode({name: value for name, value in delivery.items() if value})
        places.append(f"/console/notifications/{found.notification.id}?{query}".rstrip("?"))
    if len(places) == 1:
        return redirect(places[0])
    return visit.show("search.html", sought=text, found=found)
