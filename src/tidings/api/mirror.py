"""`/v1/me`."""

from tidings.api.routing import Route


def of(routes: list[Route]) -> list[Route]:
    return []
