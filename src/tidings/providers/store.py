"""Providers that were set through the API. Their sections are encrypted with the install's secret."""

from typing import Any

from tidings.signing import Signer
from tidings.storage.transaction import Tx


def load(tx: Tx, signer: Signer) -> list[tuple[int, str, dict[str, Any]]]:
    """(app, name, section) of each, oldest first."""
    rows = tx.all(
        tuple[int, str, str], "SELECT app_id, name, section FROM providers ORDER BY created_at, name"
    )
    return [
        (app, name, signer.decrypt(_purpose(app, name), text, dict[str, Any])) for app, name, text in rows
    ]


def save(tx: Tx, signer: Signer, app: int, name: str, section: dict[str, Any]) -> None:
    tx.run(
        """INSERT INTO providers VALUES (:app, :name, :now, :section)
        ON CONFLICT (app_id, name) DO UPDATE SET section = excluded.section""",
        app=app,
        name=name,
        now=tx.now,
        section=signer.encrypt(_purpose(app, name), section),
    )


def delete(tx: Tx, app: int, name: str) -> None:
    tx.run("DELETE FROM providers WHERE app_id = :app AND name = :name", app=app, name=name)


def _purpose(app: int, name: str) -> str:
    return f"provider {app} {name}"
