"""The latest notification that each user has under each collapse key, by channel."""

from tidings.storage.transaction import Tx

# When it was due, and its id. The greater replaces the lesser.
Latest = tuple[int, int]


def latest(tx: Tx, key: str, channel: int, users: list[int]) -> dict[int, Latest]:
    sql = """SELECT c.user_no, c.due_at, c.notification_id FROM ROWS(:users, u INT, key TEXT, channel INT) r
        CROSS JOIN collapses c WHERE c.user_no = r.u AND c.key = r.key AND c.channel = r.channel"""
    rows = tx.all(tuple[int, int, int], sql, users=[(user, key, channel) for user in users])
    return {user: (due_at, notification) for user, due_at, notification in rows}


def save(tx: Tx, key: str, channel: int, users: list[int], newest: Latest) -> None:
    tx.run_batch(
        """INSERT INTO collapses SELECT u.value, :key, :channel, :due_at, :notification FROM EACH(:batch) u
        WHERE true ON CONFLICT (user_no, key, channel) DO UPDATE
        SET due_at = excluded.due_at, notification_id = excluded.notification_id""",
        users,
        key=key,
        channel=channel,
        due_at=newest[0],
        notification=newest[1],
    )


def purge(tx: Tx, notifications: list[int], limit: int) -> bool:
    """Deletes up to `limit` of these notifications' rows. True if there may be more."""
    sql = "SELECT user_no, key, channel FROM collapses WHERE notification_id IN :ids LIMIT :limit"
    keys = tx.all(tuple[int, str, int], sql, ids=notifications, limit=limit)
    tx.run_batch(
        """DELETE FROM collapses
        WHERE (user_no, key, channel) IN (SELECT * FROM ROWS(:batch, u INT, k TEXT, c INT) r)""",
        keys,
    )
    return len(keys) == limit


def erase(tx: Tx, user: int) -> None:
    tx.run("DELETE FROM collapses WHERE user_no = :user", user=user)
