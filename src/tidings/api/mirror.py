"""`/v1/me/…` is `/v1/users/{user}/…` for the user whose token calls it."""

import dataclasses
import functools
from typing import Any

from tidings.api.call import Call
from tidings.api.routing import Access, Route

_USERS, _ME = "/v1/users/{user}", "/v1/me"
# With these a user could outlast their token, or learn of other users and of the app's own workings.
_FOR_KEYS_ONLY = {"tokens", "invites", "followers", "deliveries"}


def of(routes: list[Route]) -> list[Route]:
    """Where users need other rules than keys, a route that is written for `/v1/me` takes the mirror's
    place."""
    written = {(route.method, route.path) for route in routes}
    mirrors = (_mirror(route) for route in routes if _has_mirror(route))
    return [route for route in mirrors if (route.method, route.path) not in written]


def _has_mirror(route: Route) -> bool:
    return (
        route.path.startswith(_USERS)
        and route.access in (Access.FULL, Access.SEND)
        and _FOR_KEYS_ONLY.isdisjoint(route.path.split("/"))
    )


def _mirror(route: Route) -> Route:
    @functools.wraps(route.handler)
    async def handler(call: Call, **arguments: Any) -> Any:
        return await route.handler(call, user=call.caller.user, **arguments)

    handler.__name__ = f"me_{route.handler.__name__}"
    return dataclasses.replace(
        route,
        path=_ME + route.path.removeprefix(_USERS),
        handler=handler,
        access=Access.USER,
        tag="Me",
        parameters=route.parameters[1:],
    )
