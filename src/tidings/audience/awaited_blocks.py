"""A user's blocks of ids that are nobody's yet. To the user they look like any other block, which is why
blocking neither creates a user nor tells whether there is one."""

from tidings.storage.transaction import Tx


def add(tx: Tx, app: int, user: int, other: str) -> None:
    sql = "INSERT INTO awaited_blocks VALUES (:app, :other, :user) ON CONFLICT DO NOTHING"
    tx.run(sql, app=app, other=other, user=user)


def remove(tx: Tx, user: int, other: str) -> None:
    tx.run("DELETE FROM awaited_blocks WHERE user_no = :user AND other = :other", user=user, other=other)


def all_blocked(tx: Tx, user: int, after: str, limit: int) -> list[str]:
    """The ids that the user has blocked, awaited or not, in order."""
    sql = """SELECT other FROM (
            SELECT other FROM awaited_blocks WHERE user_no = :user
            UNION SELECT (SELECT id FROM users WHERE number = other_no) FROM blocks WHERE user_no = :user
        ) blocked WHERE other > :after ORDER BY other LIMIT :limit"""
    return tx.all(str, sql, user=user, after=after, limit=limit)


def take_effect(tx: Tx, new_users: list[tuple[int, str, int]]) -> None:
    """Takes the (app, id, number) of users who have just come into being."""
    if not new_users or tx.first(int, "SELECT app_id FROM awaited_blocks ORDER BY app_id LIMIT 1") is None:
        return
    sql = """SELECT a.user_no, r.number, a.other FROM ROWS(:new, app INT, id TEXT, number INT) r
        CROSS JOIN awaited_blocks a WHERE a.app_id = r.app AND a.other = r.id"""
    due = tx.all(tuple[int, int, str], sql, new=new_users)
    tx.run_batch("INSERT INTO blocks SELECT * FROM ROWS(:batch, user_no INT, other_no INT) r", due)
    tx.run_batch(
        """DELETE FROM awaited_blocks
        WHERE (user_no, other) IN (SELECT * FROM ROWS(:batch, owner INT, id TEXT) r)""",
        [(user, other) for user, _, other in due],
    )


def erase(tx: Tx, user: int) -> None:
    tx.run("DELETE FROM awaited_blocks WHERE user_no = :user", user=user)
