"""Topics, and importing users."""

from tidings.web.console.pages import Pages

routes = Pages()
