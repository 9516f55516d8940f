"""What providers share whose addresses are URLs that users supply."""

from typing import ClassVar

from tidings.net.http import HttpClient
from tidings.providers.contract import Provider
from tidings.providers.environment import Environment
from tidings.settings import ProviderSettings


class UrlSection(ProviderSettings, kw_only=True):
    SECRETS: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.endpoint is not None:
            raise ValueError("`endpoint` has no use here: each device has its own URL")


class UrlProvider(Provider):
    """Always behind the guard."""

    def __init__(self, section: ProviderSettings, environment: Environment) -> None:
        self._client = HttpClient(
            guard=environment.guard,
            concurrency=section.concurrency or self.default_concurrency,
            extra_roots=environment.extra_roots,
            timeout=environment.timeout,
        )

    def origin(self, address: str) -> str:
        return origin_of(address)

    async def close(self) -> None:
        self._client.close()


def origin_of(url: str) -> str:
    """Scheme, host and port, which is always spelled out."""
    # A normalised URL always has a path, and escapes any `/` or `@` in its credentials.
    scheme, _, authority = url.split("/", 3)[:3]
    host = authority.rpartition("@")[2]
    if ":" in host and host[-1] != "]":
        return f"{scheme}//{host}"
    return f"{scheme}//{host}:{443 if scheme == 'https:' else 80}"
