"""The operator's console, a module for each subject. `pages` says how to write one."""

from tidings.web.console import (
    access,
    audit,
    categories,
    compose,
    entrance,
    hooks,
    imports,
    links,
    notifications,
    overview,
    products,
    providers,
    queues,
    search,
    suppressions,
    templates,
    topics,
    users,
)

_SUBJECTS = (
    *(entrance, overview, search, notifications, compose, users, audit),
    *(topics, imports, suppressions, templates, categories),
    *(links, products, queues, providers, hooks, access),
)
routes = [route for module in _SUBJECTS for route in module.routes] + entrance.front_door
