"""What a provider may use of the install."""

from collections.abc import Callable
from dataclasses import dataclass

from tidings.net.guard import Guard


@dataclass(frozen=True, slots=True)
class Environment:
    # The provider's name and its app's, for the URLs that a service calls back.
    name: str
    app: str | None
    public_url: str | None
    # For addresses that users supply.
    guard: Guard
    # For the section's own endpoints: None when the operator wrote it, the guard when it came
    # through the API.
    endpoint_guard: Guard | None
    # In PEM, beside the system's.
    extra_roots: str
    # The text of a file that the section names. It raises ValueError for a section that came through the API.
    read_file: Callable[[str], str]
    # 32 secret bytes for a purpose, the same on every start and every node.
    derive_key: Callable[[str], bytes]
    # Seconds that one attempt may take.
    timeout: float = 15.0
