"""Blocks. One in either direction stops everything that the one user causes from reaching the other."""

from tidings.audience.subscriptions import BeforeChange
from tidings.storage.transaction import Tx


def add(tx: Tx, pairs: list[tuple[int, int]], before_change: BeforeChange) -> None:
    if pairs:
        before_change(tx, sorted({user for pair in pairs for user in pair}))
    tx.run_batch(
        """INSERT INTO blocks SELECT * FROM ROWS(:batch, user_no INT, other_no INT) r
        WHERE true ON CONFLICT DO NOTHING""",
        pairs,
    )


def remove(tx: Tx, user: int, other: int, before_change: BeforeChange) -> None:
    before_change(tx, sorted((user, other)))
    tx.run("DELETE FROM blocks WHERE user_no = :user AND other_no = :other", user=user, other=other)


def page(tx: Tx, user: int, after: int, limit: int) -> list[tuple[int, str]]:
    sql = """SELECT other_no, (SELECT id FROM users WHERE number = other_no) FROM blocks
        WHERE user_no = :user AND other_no > :after ORDER BY other_no LIMIT :limit"""
    return tx.all(tuple[int, str], sql, user=user, after=after, limit=limit)


def around(tx: Tx, spans: list[tuple[int, int, int]]) -> list[set[int]]:
    """For each (user, after, last), those in that range who block the user or are blocked by them."""
    sql = """SELECT
        (SELECT LIST(other_no) FROM blocks
            WHERE user_no = r.actor AND other_no > r.after AND other_no <= r.last),
        (SELECT LIST(user_no) FROM blocks
            WHERE other_no = r.actor AND user_no > r.after AND user_no <= r.last)
        FROM ROWS(:spans, actor INT, after INT, last INT) r"""
    rows = tx.all(tuple[list[int], list[int]], sql, spans=spans) if spans else []
    return [{*blocked, *blocking} for blocked, blocking in rows]


def erase(tx: Tx, user: int) -> None:
    tx.run("DELETE FROM blocks WHERE user_no = :user", user=user)
    tx.run("DELETE FROM blocks WHERE other_no = :user", user=user)
