"""Users' tokens, invites and sessions, and what an app lets them do for themselves."""

from typing import Any, TypedDict, Unpack

from tidings.client.calling import Calling
from tidings.client.fields import Id
from tidings.client.identity_models import AccountPolicy, Invite, Session, UserToken
from tidings.client.models import Page
from tidings.client.steps import Pager, Steps, listing, operation
from tidings.client.wire import given, path


class PolicyFields(TypedDict, total=False):
    registration: bool | None
    address_changes: bool | None


class IdentityCalls(Calling):
    @operation
    def create_token(self, user: Id, *, expires_in: float | None = None) -> Steps[UserToken]:
        """A token with which the user's browser or app calls `/v1/me`. By default it lasts an hour."""
        return self._call(UserToken, "POST", path("users", user, "tokens"), given(expires_in=expires_in))

    @operation
    def create_invite(self, user: Id, *, expires_in: float | None = None) -> Steps[Invite]:
        """A link that signs one device in for good. By default it can be used for seven days."""
        return self._call(Invite, "POST", path("users", user, "invites"), given(expires_in=expires_in))

    @listing
    def sessions(self, user: Id, *, limit: int | None = None) -> Pager[Session]:
        """The user's valid tokens."""
        return self._list(Page[Session], path("users", user, "sessions"), limit)

    @operation
    def end_session(self, user: Id, session: Id) -> Steps[None]:
        return self._do("DELETE", path("users", user, "sessions", session))

    @operation
    def end_sessions(self, user: Id) -> Steps[None]:
        """End all the user's tokens, streams and unused invites."""
        return self._do("DELETE", path("users", user, "sessions"))

    @operation
    def export_user(self, user: Id) -> Steps[dict[str, Any]]:
        """All that is held on a user."""
        return self._call(dict[str, Any], "GET", path("users", user, "export"))

    @operation
    def get_account_policy(self, app: str) -> Steps[AccountPolicy]:
        return self._call(AccountPolicy, "GET", path("apps", app, "accounts"))

    @operation
    def set_account_policy(self, app: str, **fields: Unpack[PolicyFields]) -> Steps[AccountPolicy]:
        """An absent field stays as it is, and None leaves it to the settings. It needs an operator key."""
        return self._call(AccountPolicy, "PUT", path("apps", app, "accounts"), fields)
