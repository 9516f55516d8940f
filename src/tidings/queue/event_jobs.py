"""Goes through the events that wait for hooks, for erasure."""

from tidings.queue.outbox import Kind
from tidings.storage.transaction import Tx


def holding(tx: Tx, word: str) -> list[int]:
    """The ids of the jobs whose payload holds this word."""
    sql = f"""SELECT id FROM jobs WHERE notification_id = 0 AND kind = {Kind.EVENTS}
        AND replace(payload, :word, '') <> payload"""
    return tx.all(int, sql, word=word)
