"""The operator's console, a module for each subject. `pages` says how to write one."""

from tidings.web.console import (
    access,
    audit,
    compose,
    entrance,
    links,
    notifications,
    overview,
    products,
    providers,
    queues,
    search,
    templates,
    topics,
    users,
)

_SUBJECTS = (
    *(entrance, overview, search, notifications, compose, users, audit),
    *(topics, templates, queues, links, products, providers, access),
)
routes = [route for module in _SUBJECTS for route in module.routes]
