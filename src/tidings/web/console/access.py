"""Apps and keys."""

from tidings.web.console.pages import Pages

routes = Pages()
