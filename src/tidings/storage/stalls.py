"""Nodes that stop in the middle of a statement, with locks in their hands.

PostgreSQL itself cuts off one that stalls between statements. It has no timeout for one that has sent half
of a statement, or behind a pooler has read half of the answer, and every other node would wait for ever.
"""

from tidings.storage.transaction import Tx

# What a node's session is called while it writes.
WRITER = "tidings writer"


def cut_off(tx: Tx) -> int:
    """Returns how many sessions it ended."""
    sql = """SELECT CAST(pg_terminate_backend(pid) AS INT) FROM pg_stat_activity
        WHERE datname = current_database() AND usename = current_user AND application_name = :name
            AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite')
            AND query_start < clock_timestamp() - make_interval(secs => 5)"""
    return sum(tx.all(int, sql, name=WRITER))
