from typing import Annotated

from msgspec import Meta

from tidings import clock
from tidings.actions.tokens import UserToken
from tidings.api.call import Call
from tidings.api.routing import Routes
from tidings.inputs import Input

routes = Routes("Accounts")


class NewToken(Input):
    expires_in: Annotated[float, Meta(gt=0, le=30 * 86_400)] = 3600


@routes.add("POST /v1/users/{user}/tokens")
async def create_token(call: Call, user: str, body: NewToken) -> UserToken:
    """Make a token with which this user's browser or app calls `/v1/me`."""
    return await call.services.identity.tokens.issue(call.app, user, round(body.expires_in * clock.SECOND))
