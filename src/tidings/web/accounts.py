"""The pages behind the links in account mail."""

from tidings.api.routing import Routes

routes = Routes("Recipients")
