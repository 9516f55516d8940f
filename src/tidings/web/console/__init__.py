"""The operator's console."""

from tidings.api.routing import Routes

routes = Routes("Pages")
