"""Users who registered, could have verified their address, and have not. Left unused, they lapse."""

from tidings import clock
from tidings.storage.transaction import Tx

KEPT = 90 * clock.DAY


def add(tx: Tx, user: int) -> None:
    tx.run("INSERT INTO unverified VALUES (:user, :at)", user=user, at=tx.now + KEPT)


def renew(tx: Tx, user: int) -> None:
    """Nothing happens for any other user."""
    tx.run("UPDATE unverified SET lapses_at = :at WHERE user_no = :user", user=user, at=tx.now + KEPT)


def lapsed(tx: Tx, limit: int) -> list[int]:
    sql = "SELECT user_no FROM unverified WHERE lapses_at <= :now ORDER BY lapses_at LIMIT :limit"
    return tx.all(int, sql, now=tx.now, limit=limit)


def erase(tx: Tx, user: int) -> None:
    tx.run("DELETE FROM unverified WHERE user_no = :user", user=user)
