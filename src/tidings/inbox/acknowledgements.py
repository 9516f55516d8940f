"""How far each of a user's clients has followed their stream."""

from typing import Any

from tidings import clock
from tidings.storage.sql import Row
from tidings.storage.transaction import Tx


class Acknowledgement(Row):
    client: str
    position: int
    acknowledged_at: int


def save(tx: Tx, given: list[tuple[int, str, int]], most: int) -> None:
    """Takes (user, client, position). None moves back, and each user keeps the `most` latest clients."""
    furthest = {(user, client): position for user, client, position in sorted(given)}
    tx.run_batch(
        """INSERT INTO acknowledgements SELECT user_no, client, LEAST(position, :head), :now
        FROM ROWS(:batch, user_no INT, client TEXT, position INT) r
        WHERE (SELECT 1 FROM users WHERE number = r.user_no FOR UPDATE) = 1
        ON CONFLICT (user_no, client) DO UPDATE SET acknowledged_at = excluded.acknowledged_at,
            position = GREATEST(acknowledgements.position, excluded.position)""",
        [(user, client, position) for (user, client), position in furthest.items()],
        head=tx.counter("position"),
        now=tx.now,
    )
    sql = "SELECT user_no FROM acknowledgements WHERE user_no IN :users GROUP BY 1 HAVING count(*) > :most"
    for user in tx.all(int, sql, users=[user for user, _ in furthest], most=most):
        for oldest in of_user(tx, user)[most:]:
            forget(tx, user, oldest.client)


def positions(tx: Tx, clients: list[tuple[int, str]]) -> dict[tuple[int, str], int]:
    """By (user, client)."""
    sql = """SELECT a.user_no, a.client, a.position FROM ROWS(:clients, user_no INT, client TEXT) r
        CROSS JOIN acknowledgements a WHERE a.user_no = r.user_no AND a.client = r.client"""
    rows = tx.all(tuple[int, str, int], sql, clients=clients) if clients else []
    return {(user, client): position for user, client, position in rows}


def of_user(tx: Tx, user: int) -> list[Acknowledgement]:
    """The latest first."""
    sql = """SELECT client, position, acknowledged_at FROM acknowledgements WHERE user_no = :user
        ORDER BY acknowledged_at DESC, client"""
    return tx.all(Acknowledgement, sql, user=user)


def forget(tx: Tx, user: int, client: str) -> bool:
    sql = "DELETE FROM acknowledgements WHERE user_no = :user AND client = :client"
    return tx.run(sql, user=user, client=client) > 0


def erase(tx: Tx, user: int) -> None:
    tx.run("DELETE FROM acknowledgements WHERE user_no = :user", user=user)


def export(tx: Tx, user: int) -> list[dict[str, Any]]:
    return [
        {
            "client": each.client,
            "last_event_id": str(each.position),
            "acknowledged_at": clock.to_datetime(each.acknowledged_at),
        }
        for each in of_user(tx, user)
    ]
