"""Who is calling: from a bearer key to an app and a scope."""

import hmac
from typing import Literal, NamedTuple

from tidings import clock
from tidings.apps import store
from tidings.apps.store import Key, Scope
from tidings.errors import Forbidden, Unauthorized
from tidings.storage.cache import Cache
from tidings.storage.database import Database

# The headers `Authorization` and `Tidings-App`, as they came.
Credentials = tuple[bytes | None, bytes | None]


class Caller(NamedTuple):
    app: int
    app_name: str
    scope: Scope | Literal["user"]
    # For a user token: whose it is, by id and by number, when it ends, and its own id.
    user: str = ""
    user_no: int = 0
    expires_at: int = clock.NEVER
    token: int = 0


class Keyring:
    def __init__(self, database: Database, operator_key: str, app_ids: dict[str, int]) -> None:
        self._database = database
        self._operator = store.digest(operator_key)
        self.recent: Cache[Credentials, Caller] = Cache(1000)
        # An app keeps its name and id for good, so /metrics answers however long the database is down.
        self._app_ids = dict(app_ids)

    async def identify(self, secret: str, app_name: str | None) -> Caller:
        hashed = store.digest(secret)
        scope: Scope = "operator"
        if not hmac.compare_digest(hashed, self._operator):
            key = await self._load(hashed)
            if key.app is not None and app_name not in (None, key.app):
                raise Forbidden("`Tidings-App` names another app than this key's. Leave the header out.")
            scope, app_name = key.scope, key.app or app_name
        name = app_name or "default"
        if (app := self._app_ids.get(name)) is None:
            app = self._app_ids[name] = (await self._database.glance(store.get_app, name)).id
        return Caller(app, name, scope)

    async def revoke(self, key: int) -> None:
        await self._database.write(store.revoke_key, key)
        self.recent.clear()

    async def _load(self, hashed: str) -> Key:
        if key := await self._database.glance(store.find_live_key, hashed):
            return key
        raise Unauthorized("The key in `Authorization` is unknown or revoked.")
