"""The HTTP API, a module for each subject. Handlers parse, call and answer; they hold no SQL and no rules."""

from tidings.api.routes import admin, inbox, notifications, providers, queues, receipts, system, topics, users

ROUTES = [
    route
    for module in (notifications, inbox, users, topics, queues, providers, receipts, admin, system)
    for route in module.routes
]
