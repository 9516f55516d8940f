from tidings.actions import inboxes, views
from tidings.api.call import Call, Paging
from tidings.api.routing import Routes
from tidings.inbox.store import ItemState

routes = Routes("Inbox")


class InboxQuery(Paging):
    unread: bool = False


@routes.add("GET /v1/users/{user}/inbox")
async def read_inbox(call: Call, user: str, query: InboxQuery) -> views.InboxPage:
    """Read an inbox, newest first. An unknown user's is empty."""
    before = call.place(query.cursor, int) or inboxes.NEWEST
    page = await call.services.inboxes.read(call.app, user, before, query.limit, query.unread)
    return views.InboxPage(page.items, call.cursor(page.before), page.unread, str(page.position))


@routes.add("POST /v1/users/{user}/inbox/read-all")
async def mark_all_read(call: Call, user: str) -> None:
    """Mark every item as read."""
    await call.services.inboxes.read_all(call.app, user)


@routes.add("POST /v1/users/{user}/inbox/{item}/read")
async def mark_read(call: Call, user: str, item: int) -> None:
    """Mark an item as read."""
    await call.services.inboxes.set_state(call.app, user, item, ItemState.read)


@routes.add("POST /v1/users/{user}/inbox/{item}/unread")
async def mark_unread(call: Call, user: str, item: int) -> None:
    """Mark an item as unread."""
    await call.services.inboxes.set_state(call.app, user, item, ItemState.unread)


@routes.add("DELETE /v1/users/{user}/inbox/{item}")
async def delete_item(call: Call, user: str, item: int) -> None:
    """Delete an item from this user's inbox."""
    await call.services.inboxes.set_state(call.app, user, item, ItemState.deleted)
