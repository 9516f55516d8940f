"""The addresses that are not sent to."""

from tidings.api.routes import receipts
from tidings.api.routing import Content
from tidings.web.console import entries
from tidings.web.console.drawing import segment
from tidings.web.console.pages import Pages
from tidings.web.console.visit import Visit

routes = Pages()

_PAGE = "/console/suppressions"


@routes.page(_PAGE)
async def suppression_list(visit: Visit) -> Content:
    page = await entries.filtered(visit, receipts.list_suppressions, "address")
    return visit.show("suppressions.html", page=page)


@routes.form(_PAGE, page=suppression_list)
async def suppress(visit: Visit) -> Content:
    address = visit.form.get("address")
    await visit.api(receipts.suppress_address, address=address)
    return visit.done("The address is suppressed.", to=f"{_PAGE}?address={segment(address)}")


@routes.form(f"{_PAGE}/lift", page=suppression_list)
async def lift(visit: Visit) -> Content:
    query = visit.form.filled("unsubscribes")
    await visit.api(receipts.lift_suppression, address=visit.form.get("address"), query=query)
    return visit.done("The suppression was lifted.", to=_PAGE)
