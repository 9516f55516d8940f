"""Providers that were set through the API. Their sections are encrypted with the install's secret."""

from typing import Any

from tidings.signing import Signer
from tidings.storage.transaction import Tx

# All that stays of a deleted provider is its type, under this key, since work may still wait under its name.
_DELETED = "deleted"


def load(tx: Tx, signer: Signer) -> list[tuple[int, str, dict[str, Any]]]:
    """(app, name, section) of each, oldest first."""
    rows = tx.all(
        tuple[int, str, str], "SELECT app_id, name, section FROM providers ORDER BY created_at, name"
    )
    found = [
        (app, name, signer.decrypt(_purpose(app, name), text, dict[str, Any])) for app, name, text in rows
    ]
    return [row for row in found if _DELETED not in row[2]]


def last_type(tx: Tx, signer: Signer, app: int, name: str) -> str | None:
    """That of the provider that has this name, or had it."""
    section = _find(tx, signer, app, name)
    return section.get("type") or section.get(_DELETED)


def save(tx: Tx, signer: Signer, app: int, name: str, section: dict[str, Any]) -> None:
    """A replacement keeps its place in the order."""
    if _DELETED in _find(tx, signer, app, name):
        tx.run("DELETE FROM providers WHERE app_id = :app AND name = :name", app=app, name=name)
    tx.run(
        """INSERT INTO providers VALUES (:app, :name, :now, :section)
        ON CONFLICT (app_id, name) DO UPDATE SET section = excluded.section""",
        app=app,
        name=name,
        now=tx.now,
        section=signer.encrypt(_purpose(app, name), section),
    )


def delete(tx: Tx, signer: Signer, app: int, name: str) -> bool:
    """False if there is none."""
    if kind := _find(tx, signer, app, name).get("type"):
        save(tx, signer, app, name, {_DELETED: kind})
    return kind is not None


def _find(tx: Tx, signer: Signer, app: int, name: str) -> dict[str, Any]:
    text = tx.first(
        str, "SELECT section FROM providers WHERE app_id = :app AND name = :name", app=app, name=name
    )
    return {} if text is None else signer.decrypt(_purpose(app, name), text, dict[str, Any])


def _purpose(app: int, name: str) -> str:
    return f"provider {app} {name}"
