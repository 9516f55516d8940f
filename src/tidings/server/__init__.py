"""The server: `wiring` builds its parts, `process` serves them, and `workers` starts several."""

from tidings.server.process import main
from tidings.server.wiring import ALL_ROUTES, application, running

__all__ = ["ALL_ROUTES", "application", "main", "running"]
