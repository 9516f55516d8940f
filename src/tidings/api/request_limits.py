"""How many requests a user token may make, and a client that shows no credentials."""

from tidings.api.call import Call
from tidings.api.routing import Route
from tidings.limits.requests import Throttle
from tidings.live.pubsub import PubSub
from tidings.settings.access import Http
from tidings.settings.values import limit

# Open routes that work for anyone. The others are health probes or need a signed value, and honest crowds
# reach them from one address (a mail provider's unsubscribes, a carrier's phones), so only refusals count.
_UNPROVEN = ("/v1/accounts/", "/account/", "/docs", "/openapi.json")


class RequestLimits:
    def __init__(self, http: Http, pubsub: PubSub) -> None:
        self._tokens = Throttle(limit("per_token", http.per_token)).shared(pubsub, "tokens")
        self._clients = Throttle(limit("per_client", http.per_client)).shared(pubsub, "clients")

    def with_token(self, call: Call) -> None:
        self._tokens.admit(call.caller.token, "requests with this token")

    def before_open(self, call: Call, route: Route) -> None:
        if route.path.startswith(_UNPROVEN):
            self._count(call)

    def refused_open(self, call: Call, route: Route) -> None:
        if not route.path.startswith(_UNPROVEN):
            self._count(call)

    def _count(self, call: Call) -> None:
        self._clients.admit(call.client, "requests from this address")
