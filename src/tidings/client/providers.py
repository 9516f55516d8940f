"""An app's ties to the outside: its providers, and the hooks for its events."""

from collections.abc import Mapping, Sequence
from typing import Any

from tidings.client.calling import Calling
from tidings.client.fields import Id
from tidings.client.models import Check, Hook, Page, Provider, VapidKey
from tidings.client.steps import Pager, Steps, listing, operation
from tidings.client.wire import given, path


class ProviderCalls(Calling):
    @listing
    def providers(self, *, limit: int | None = None) -> Pager[Provider]:
        """Each provider's health and last error."""
        return self._list(Page[Provider], path("providers"), limit)

    @operation
    def get_provider(self, name: str) -> Steps[Provider]:
        return self._call(Provider, "GET", path("providers", name))

    @operation
    def set_provider(self, name: str, section: Mapping[str, Any]) -> Steps[Provider]:
        """Set a provider, whole, from the keys of a `[providers.NAME]` section with its secrets inline."""
        return self._call(Provider, "PUT", path("providers", name), section)

    @operation
    def delete_provider(self, name: str) -> Steps[None]:
        return self._do("DELETE", path("providers", name))

    @operation
    def check_provider(self, name: str) -> Steps[Check]:
        """Try a provider's credentials, without reaching any recipient."""
        return self._call(Check, "POST", path("providers", name, "check"))

    @operation
    def webpush_key(self) -> Steps[str]:
        """The `applicationServerKey` with which browsers subscribe."""
        return (yield from self._call(VapidKey, "GET", path("webpush", "key"))).public_key

    @operation
    def add_hook(self, url: str, *, events: Sequence[str] | None = None) -> Steps[Hook]:
        """Have the app's events, by default all, posted to a URL. Only this reply holds the secret."""
        return self._call(Hook, "POST", path("hooks"), given(url=url, events=events), repeatable=False)

    @listing
    def hooks(self, *, limit: int | None = None) -> Pager[Hook]:
        return self._list(Page[Hook], path("hooks"), limit)

    @operation
    def rotate_hook_secret(self, hook: Id, *, grace: float | None = None) -> Steps[Hook]:
        """Give a hook a new secret. The old one signs beside it for `grace` seconds."""
        return self._call(Hook, "POST", path("hooks", hook, "rotate"), given(grace=grace), repeatable=False)

    @operation
    def delete_hook(self, hook: Id) -> Steps[None]:
        """Delete a hook, and the events that wait for it."""
        return self._do("DELETE", path("hooks", hook))
