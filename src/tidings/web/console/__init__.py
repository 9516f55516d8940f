"""The operator's console, a module for each subject. `pages` says how to write one."""

from tidings.web.console import (
    access,
    entrance,
    links,
    overview,
    products,
    providers,
    queues,
    templates,
    topics,
)

_SUBJECTS = (entrance, overview, topics, templates, queues, links, products, providers, access)
routes = [route for module in _SUBJECTS for route in module.routes]
