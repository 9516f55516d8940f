from datetime import datetime
from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType, to_builtins

from tidings import clock, inputs
from tidings.actions import steering, views
from tidings.api.call import Call, Paging
from tidings.api.routing import Access, Routes
from tidings.apps import policies, store
from tidings.apps.store import Scope
from tidings.inputs import Input
from tidings.pipeline.requests import Weight

routes = Routes("Apps and keys")


class AppFields(Input):
    weight: Weight


class NewApp(Input):
    # It travels in the header `Tidings-App`.
    name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]
    weight: Weight = 1

    def __post_init__(self) -> None:
        inputs.line("name", self.name)


class App(Struct):
    name: str
    weight: float


class PolicyFields(Input):
    """An absent field stays as it is, and null leaves it to the settings."""

    registration: bool | UnsetType | None = UNSET
    address_changes: bool | UnsetType | None = UNSET


class NewKey(Input):
    """`app` defaults to the one that the call is for. An operator key belongs to none."""

    name: str | None = None
    scope: Scope = "full"
    app: str | None = None

    def __post_init__(self) -> None:
        if self.name is not None:
            inputs.name("name", self.name)
        if self.scope == "operator" and self.app is not None:
            raise ValueError("`app` cannot go with the scope operator, which is for every app")


class Key(Struct, omit_defaults=True):
    """`key` is shown once, when it is made."""

    id: str
    hint: str
    name: str | None
    scope: Scope
    app: str | None
    created_at: datetime
    revoked_at: datetime | None
    key: str | None = None


@routes.add("POST /v1/apps", access=Access.OPERATOR, status=201)
async def create_app(call: Call, body: NewApp) -> App:
    """Make an app: a tenant with its own users, topics and keys."""
    return _app(await call.core.database.write(steering.create_app, call.core, body.name, body.weight))


@routes.add("GET /v1/apps", access=Access.OPERATOR)
async def list_apps(call: Call, query: Paging) -> views.Page[App]:
    """List apps."""
    found = await call.core.database.read(
        store.list_apps, call.place(query.cursor, int) or 0, query.limit + 1
    )
    return call.page(found, query.limit, lambda app: app.id, _app)


@routes.add("PUT /v1/apps/{app}", access=Access.OPERATOR)
async def weigh_app(call: Call, app: str, body: AppFields) -> App:
    """Set an app's share of each priority, also while it sends."""
    return _app(await call.core.database.write(steering.set_app_weight, call.core, app, body.weight))


@routes.add("GET /v1/apps/{app}/accounts", access=Access.OPERATOR)
async def get_account_policy(call: Call, app: str) -> policies.AccountPolicy:
    """Show what an app lets its users do for themselves."""
    return await call.core.database.glance(
        lambda tx: policies.of(tx, call.core.settings.accounts, store.get_app(tx, app).id)
    )


@routes.add("PUT /v1/apps/{app}/accounts", access=Access.OPERATOR)
async def set_account_policy(call: Call, app: str, body: PolicyFields) -> policies.AccountPolicy:
    """Open or close an app's registration, and let its other users change their own addresses."""
    await call.core.database.write(
        lambda tx: policies.change(tx, store.get_app(tx, app).id, to_builtins(body))
    )
    return await get_account_policy(call, app)


@routes.add("POST /v1/keys", access=Access.OPERATOR, status=201)
async def create_key(call: Call, body: NewKey) -> Key:
    """Make a key. Only its hash is stored."""
    secret = store.new_secret()
    app = None if body.scope == "operator" else body.app or call.caller.app_name
    return _key(await call.core.database.write(store.add_key, secret, body.name, body.scope, app), secret)


@routes.add("GET /v1/keys", access=Access.OPERATOR)
async def list_keys(call: Call, query: Paging) -> views.Page[Key]:
    """List the keys of all apps, revoked ones too."""
    found = await call.core.database.read(
        store.list_keys, call.place(query.cursor, int) or 0, query.limit + 1
    )
    return call.page(found, query.limit, lambda key: key.id, _key)


@routes.add("DELETE /v1/keys/{key}", access=Access.OPERATOR)
async def revoke_key(call: Call, key: int) -> None:
    """Revoke a key, at once."""
    await call.services.keyring.revoke(key)
    await call.core.pubsub.spread()


def _app(app: store.App) -> App:
    return App(app.name, app.weight)


def _key(key: store.Key, secret: str | None = None) -> Key:
    created_at, revoked_at = clock.to_datetime(key.created_at), clock.maybe_datetime(key.revoked_at)
    return Key(str(key.id), key.hint, key.name, key.scope, key.app, created_at, revoked_at, secret)
