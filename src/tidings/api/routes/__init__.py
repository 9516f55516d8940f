"""The HTTP API, a module for each subject. Handlers parse, call and answer; they hold no SQL and no rules."""

from tidings.api import mirror
from tidings.api.routes import (
    accounts,
    admin,
    audit,
    crawler,
    inbox,
    links,
    live,
    me,
    notifications,
    ntfy,
    preferences,
    prices,
    providers,
    queues,
    receipts,
    system,
    templates,
    topics,
    users,
)

_SUBJECTS = (
    *(notifications, inbox, users, preferences, topics, templates, accounts, me, live),
    *(ntfy, links, prices, crawler, queues, providers, receipts, admin, audit, system),
)
_WRITTEN = [route for module in _SUBJECTS for route in module.routes]
ROUTES = [*_WRITTEN, *mirror.of(_WRITTEN)]
