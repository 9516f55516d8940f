"""Which provider carries what, for each app."""

from tidings.deliveries.status import Channel
from tidings.providers.registry import Configured

PLATFORMS = {
    Channel.push: ["apns", "fcm", "webpush", "onesignal"],
    Channel.webhook: ["webhook"],
    Channel.chat: ["chat"],
}


class Routes:
    def __init__(self) -> None:
        # Under None are those that serve every app. Transactions read it, so its values are only
        # ever replaced.
        self._by_app: dict[int | None, dict[str, Configured]] = {}

    def put(self, app: int | None, provider: Configured) -> None:
        self._by_app[app] = self._by_app.get(app, {}) | {provider.name: provider}

    def remove(self, app: int, name: str) -> None:
        self._by_app[app] = {
            other: provider for other, provider in self._by_app.get(app, {}).items() if other != name
        }

    def of_app(self, app: int) -> list[Configured]:
        """Its own come first."""
        return [*self._by_app.get(app, {}).values(), *self._by_app.get(None, {}).values()]

    def named(self, app: int, name: str) -> Configured | None:
        return next((provider for provider in self.of_app(app) if provider.name == name), None)

    def on_channel(self, app: int, channel: Channel) -> list[Configured]:
        name = channel.name
        return [p for p in self.of_app(app) if p.provider.channel == name]

    def choose(
        self, app: int, channel: Channel, platform: str | None, pinned: str | None, via: str | None
    ) -> str | None:
        """A device's own provider if it names one, else the send's `via`, else the first of its kind.

        One that is there only as another's `fallback` is not the first, wherever it stands in the settings.
        """
        able = [p for p in self.on_channel(app, channel) if p.provider.platform == platform]
        names = [p.name for p in able]
        if pinned is not None:
            return pinned if pinned in names else None
        spares = {p.fallback for p in able}
        return via if via in names else min(names, key=spares.__contains__, default=None)
