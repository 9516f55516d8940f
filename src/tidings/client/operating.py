"""Queues, apps, keys and the audit log."""

from typing import Literal

from tidings.client.audit_models import AuditEntry
from tidings.client.calling import Calling
from tidings.client.fields import Id
from tidings.client.models import App, Brakes, Cancelled, Key, Page, Queues, Task
from tidings.client.steps import LARGEST_PAGE, Pager, Steps, listing, operation
from tidings.client.wire import given, path


class OperatorCalls(Calling):
    @operation
    def queues(self) -> Steps[Queues]:
        """Every lane, in `items`, and the brakes that are on."""
        whole = Queues([], None, [])
        while True:
            query = {"limit": LARGEST_PAGE, "cursor": whole.next}
            page = yield from self._call(Queues, "GET", path("queues"), query=query)
            whole = Queues(whole.items + page.items, page.next, page.brakes)
            if whole.next is None:
                return whole

    @operation
    def pause_queues(self, *, task: str | None = None, provider: str | None = None) -> Steps[Brakes]:
        """Put the brake on a task, a provider or, with neither, the whole app."""
        return self._call(Brakes, "POST", path("queues", "pause"), given(task=task, provider=provider))

    @operation
    def resume_queues(self, *, task: str | None = None, provider: str | None = None) -> Steps[Brakes]:
        """Lift a brake, and any narrower one. A wider one stays on."""
        return self._call(Brakes, "POST", path("queues", "resume"), given(task=task, provider=provider))

    @operation
    def cancel_queues(self, *, task: str | None = None, provider: str | None = None) -> Steps[Cancelled]:
        """Cancel all that waits in a task, for a provider or, with neither, in the whole app."""
        scope = given(task=task, provider=provider)
        # A repeat would also cancel what has been sent since.
        return self._call(Cancelled, "POST", path("queues", "cancel"), scope, repeatable=False)

    @operation
    def set_task_weight(self, task: str, weight: float) -> Steps[Task]:
        return self._call(Task, "PUT", path("tasks", task), {"weight": weight})

    @operation
    def create_app(self, name: str, *, weight: float | None = None) -> Steps[App]:
        return self._call(App, "POST", path("apps"), given(name=name, weight=weight), repeatable=False)

    @listing
    def apps(self, *, limit: int | None = None) -> Pager[App]:
        return self._list(Page[App], path("apps"), limit)

    @operation
    def set_app_weight(self, app: str, weight: float) -> Steps[App]:
        return self._call(App, "PUT", path("apps", app), {"weight": weight})

    @operation
    def create_key(
        self,
        *,
        name: str | None = None,
        scope: Literal["send", "receipts", "full", "operator"] = "full",
        app: str | None = None,
    ) -> Steps[Key]:
        """Make a key, by default for this client's app. Only this reply holds its secret."""
        return self._call(Key, "POST", path("keys"), given(name=name, scope=scope, app=app), repeatable=False)

    @listing
    def keys(self, *, limit: int | None = None) -> Pager[Key]:
        """The keys of all apps, revoked ones too."""
        return self._list(Page[Key], path("keys"), limit)

    @operation
    def revoke_key(self, key: Id) -> Steps[None]:
        """Revoke a key by its `id`, at once."""
        return self._do("DELETE", path("keys", key))

    @listing
    def audit_log(self, *, limit: int | None = None) -> Pager[AuditEntry]:
        """Who did what in this app, newest first. An operator also sees changes to apps and keys."""
        return self._list(Page[AuditEntry], path("audit"), limit)
