"""Products and their prices."""

from tidings.web.console.pages import Pages

routes = Pages()
