"""The pytest plugin. Until a test asks for a fixture, it imports nothing that pytest has not."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from tidings.testing import Sandbox, SandboxApp


@pytest.fixture(scope="session")
def tidings_server() -> Iterator["Sandbox"]:
    """The Tidings server that all tests share."""
    from tidings.testing import Sandbox

    with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture
def tidings(tidings_server: "Sandbox") -> Iterator["SandboxApp"]:
    """A clean Tidings app with simulated providers. TIDINGS_URL and TIDINGS_API_KEY point at it."""
    with tidings_server.app() as app, pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIDINGS_URL", app.url)
        patch.setenv("TIDINGS_API_KEY", app.key)
        patch.delenv("TIDINGS_APP", raising=False)
        yield app
