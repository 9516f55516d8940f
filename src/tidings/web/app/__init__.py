"""The recipient's app."""

from tidings.api.routing import Routes

routes = Routes("Pages")
