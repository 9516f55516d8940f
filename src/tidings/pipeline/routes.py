"""Which provider carries what, for each app."""

from tidings.deliveries.status import Channel
from tidings.providers.registry import Configured

PLATFORMS = {Channel.push: ["apns"], Channel.webhook: ["webhook"]}


class Routes:
    def __init__(self, providers: list[Configured], app_ids: dict[str, int]) -> None:
        """In `providers`, an app's own come before those that serve all."""
        self.providers = providers
        self._app_ids = app_ids

    def of_app(self, app: int) -> list[Configured]:
        return [p for p in self.providers if p.app is None or self._app_ids[p.app] == app]

    def on_channel(self, app: int, channel: Channel) -> list[Configured]:
        return [p for p in self.of_app(app) if p.provider.channel == channel.name]

    def choose(
        self, app: int, channel: Channel, platform: str | None, pinned: str | None, via: str | None
    ) -> str | None:
        """A device's own provider if it names one, else the send's `via`, else the first of its kind."""
        names = [p.name for p in self.on_channel(app, channel) if p.provider.platform == platform]
        if pinned is not None:
            return pinned if pinned in names else None
        return via if via in names else next(iter(names), None)
