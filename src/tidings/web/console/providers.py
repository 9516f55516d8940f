"""Providers and suppressions."""

from tidings.web.console.pages import Pages

routes = Pages()
