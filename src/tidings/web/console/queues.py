"""Queues and the brake."""

from tidings.web.console.pages import Pages

routes = Pages()
