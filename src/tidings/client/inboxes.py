"""Users' inboxes."""

from tidings.client.calling import Calling
from tidings.client.fields import Id
from tidings.client.models import InboxItem, InboxPage, Page
from tidings.client.steps import Pager, Steps, listing, operation
from tidings.client.streams import Follower, following
from tidings.client.wire import path


class InboxCalls(Calling):
    @listing
    def inbox(self, user: Id, *, unread: bool = False, limit: int | None = None) -> Pager[InboxItem]:
        """A user's inbox, newest first. An unknown user's is empty."""
        return self._list(Page[InboxItem], path("users", user, "inbox"), limit, unread=unread)

    @operation
    def inbox_page(
        self, user: Id, *, unread: bool = False, limit: int = 50, cursor: str | None = None
    ) -> Steps[InboxPage]:
        """One page with the unread count, for an application that shows the inbox."""
        query = {"unread": unread, "limit": limit, "cursor": cursor}
        return self._call(InboxPage, "GET", path("users", user, "inbox"), query=query)

    @following
    def follow_inbox(self, user: Id | None = None, *, last_event_id: str | None = None) -> Follower:
        """A user's new items and changes as they happen, from now or after an event or an inbox page.

        It reconnects for as long as it takes, with no gap and no repeat. It raises `Unauthorized` once the
        user is erased or their tokens are ended. Without `user`, the client's key must be a user token.
        """
        return Follower(self, user, last_event_id)

    @operation
    def mark_read(self, user: Id, item: Id) -> Steps[None]:
        return self._do("POST", path("users", user, "inbox", item, "read"))

    @operation
    def mark_unread(self, user: Id, item: Id) -> Steps[None]:
        return self._do("POST", path("users", user, "inbox", item, "unread"))

    @operation
    def mark_all_read(self, user: Id) -> Steps[None]:
        # A repeat would also mark what has arrived since.
        return self._do("POST", path("users", user, "inbox", "read-all"), repeatable=False)

    @operation
    def delete_inbox_item(self, user: Id, item: Id) -> Steps[None]:
        return self._do("DELETE", path("users", user, "inbox", item))
