"""Opt-outs and hard bounces, by a keyed hash of the address, so that they outlive erasure and new ids."""

from tidings.storage.sql import Row
from tidings.storage.transaction import Tx

# Scopes, beside the id of one topic.
EVERY_TOPIC = 0
EVERYTHING = -1


class Suppression(Row):
    app: int
    address_key: int
    scope: int
    reason: str


def add(tx: Tx, suppressions: list[Suppression]) -> None:
    tx.run_batch(
        """INSERT INTO suppressions SELECT r.*, :now
        FROM ROWS(:batch, app INT, key INT, scope INT, reason TEXT) r
        WHERE true ON CONFLICT DO NOTHING""",
        suppressions,
        now=tx.now,
    )


def lift(tx: Tx, entries: list[tuple[int, int, int]]) -> int:
    """Takes (app, address key, scope)."""
    return tx.run_batch(
        """DELETE FROM suppressions
        WHERE (app_id, address_key, scope) IN (SELECT * FROM ROWS(:batch, app INT, key INT, scope INT) r)""",
        entries,
    )


def find(tx: Tx, addresses: list[tuple[int, int]]) -> dict[tuple[int, int], dict[int, str]]:
    """For each (app, address key) that has any: the reason by scope."""
    sql = """SELECT s.app_id, s.address_key, s.scope, s.reason FROM ROWS(:addresses, app INT, key INT) r
        CROSS JOIN suppressions s WHERE s.app_id = r.app AND s.address_key = r.key"""
    found: dict[tuple[int, int], dict[int, str]] = {}
    for row in tx.all(Suppression, sql, addresses=addresses) if addresses else []:
        found.setdefault((row.app, row.address_key), {})[row.scope] = row.reason
    return found
