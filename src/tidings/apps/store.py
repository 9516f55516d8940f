"""Apps and their keys. Only a key's hash is stored."""

import hashlib
import secrets
from typing import Literal

from tidings.errors import NotFound
from tidings.storage.sql import Row
from tidings.storage.transaction import Tx

Scope = Literal["operator", "full", "send", "receipts"]


class App(Row):
    id: int
    name: str
    weight: float


class Key(Row):
    id: int
    hint: str
    name: str | None
    scope: Scope
    app: str | None
    created_at: int
    revoked_at: int | None


_KEYS = """SELECT k.id, k.hint, k.name, k.scope, a.name, k.created_at, k.revoked_at
    FROM api_keys k LEFT JOIN apps a ON a.id = k.app_id"""


def new_secret() -> str:
    return f"tk_{secrets.token_urlsafe(32)}"


def digest(secret: str) -> str:
    # A key is 256 random bits, so a fast hash is as hard to reverse as a slow one.
    return hashlib.sha256(secret.encode()).hexdigest()


def find_app(tx: Tx, name: str) -> App | None:
    return tx.first(App, "SELECT id, name, weight FROM apps WHERE name = :name", name=name)


def get_app(tx: Tx, name: str) -> App:
    if app := find_app(tx, name):
        return app
    raise NotFound(f"There is no app named {name!r}. An operator makes one with POST /v1/apps.")


def list_apps(tx: Tx, after: int = 0, limit: int = 2**31) -> list[App]:
    sql = "SELECT id, name, weight FROM apps WHERE id > :after ORDER BY id LIMIT :limit"
    return tx.all(App, sql, after=after, limit=limit)


def save_app(tx: Tx, name: str, weight: float | None) -> App:
    app = find_app(tx, name) or App(tx.take("app"), name, 1)
    app.weight = weight or app.weight
    tx.run(
        "INSERT INTO apps VALUES (:id, :name, :weight) ON CONFLICT (id) DO UPDATE SET weight = :weight",
        id=app.id,
        name=name,
        weight=app.weight,
    )
    return app


def add_key(tx: Tx, secret: str, name: str | None, scope: Scope, app: str | None) -> Key:
    app_id = None if app is None else get_app(tx, app).id
    key = Key(tx.take("key"), f"…{secret[-4:]}", name, scope, app, tx.now, None)
    tx.run(
        "INSERT INTO api_keys VALUES (:id, :digest, :hint, :name, :scope, :app, :now, NULL)",
        id=key.id,
        digest=digest(secret),
        hint=key.hint,
        name=name,
        scope=scope,
        app=app_id,
        now=tx.now,
    )
    return key


def find_live_key(tx: Tx, hashed: str) -> Key | None:
    return tx.first(Key, f"{_KEYS} WHERE k.digest = :digest AND k.revoked_at IS NULL", digest=hashed)


def list_keys(tx: Tx, after: int, limit: int) -> list[Key]:
    return tx.all(Key, f"{_KEYS} WHERE k.id > :after ORDER BY k.id LIMIT :limit", after=after, limit=limit)


def revoke_key(tx: Tx, key: int) -> None:
    if not tx.run(
        "UPDATE api_keys SET revoked_at = coalesce(revoked_at, :now) WHERE id = :id", id=key, now=tx.now
    ):
        raise NotFound("There is no key with that id.")
