"""A real server with simulated providers, for an application's tests and for the demo."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Message", "Sandbox", "SandboxApp"]

if TYPE_CHECKING:
    from tidings.testing.app import SandboxApp
    from tidings.testing.messages import Message
    from tidings.testing.sandbox import Sandbox
else:
    _MODULES = {"Message": "messages", "Sandbox": "sandbox", "SandboxApp": "app"}

    def __getattr__(name: str) -> object:
        # On first use, since pytest loads this package at every start.
        if name not in _MODULES:
            raise AttributeError(f"module 'tidings.testing' has no attribute {name!r}")
        return getattr(import_module(f"tidings.testing.{_MODULES[name]}"), name)
