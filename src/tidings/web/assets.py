"""Styles, scripts and icons."""

from tidings.api.routing import Routes

routes = Routes("Pages")
