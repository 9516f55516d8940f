"""Answers short links."""

from typing import Any

from tidings.api.call import Services
from tidings.api.routing import Route


def in_front_of(application: Any, services: Services, routes: list[Route]) -> Any:
    return application
