"""The latest notification that each user has under each collapse key, by channel."""

from tidings.storage.transaction import Tx


def latest(tx: Tx, key: str, channel: int, users: list[int]) -> dict[int, int]:
    sql = """SELECT c.user_no, c.notification_id FROM ROWS(:users, u INT, key TEXT, channel INT) r
        CROSS JOIN collapses c WHERE c.user_no = r.u AND c.key = r.key AND c.channel = r.channel"""
    return dict(tx.all(tuple[int, int], sql, users=[(user, key, channel) for user in users]))


def save(tx: Tx, key: str, channel: int, users: list[int], notification: int) -> None:
    tx.run_batch(
        """INSERT INTO collapses SELECT u.value, :key, :channel, :notification FROM EACH(:batch) u
        WHERE true ON CONFLICT (user_no, key, channel) DO UPDATE
        SET notification_id = excluded.notification_id""",
        users,
        key=key,
        channel=channel,
        notification=notification,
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
