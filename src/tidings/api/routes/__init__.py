"""The HTTP API, a module for each subject. Handlers parse, call and answer; they hold no SQL and no rules."""

from tidings.api.routes import admin, inbox, notifications, queues, system, topics, users

ROUTES = [
    route
    for module in (notifications, inbox, users, topics, queues, admin, system)
    for route in module.routes
]
