"""On PostgreSQL, the tables with a row for each recipient are cut into spans of time, by notification id.

Retention drops a span whole. What belongs to no span, such as a send that was scheduled long ago, is in the
partition `…_rest`, and is deleted row by row.
"""

from tidings.storage.transaction import Tx

TABLES = ("deliveries", "mailed")
# About six days.
SPAN_BITS = 39
# Rows that may change partition while the table is locked.
_MOST_MOVED = 20_000
_LOCK_NOT_AVAILABLE = "55P03"


def spans(tx: Tx) -> set[int]:
    sql = "SELECT CAST(inhrelid AS regclass) FROM pg_inherits WHERE inhparent = to_regclass(:table)"
    suffixes = (name.rpartition("_")[2] for name in tx.all(str, sql, table=TABLES[0]))
    return {int(suffix) for suffix in suffixes if suffix.isdigit()}


def add(tx: Tx, span: int) -> bool:
    """False if it has to wait: the tables are busy, or too much of the span is stored already."""
    if span in spans(tx):
        return True
    within = f"notification_id >= {span << SPAN_BITS} AND notification_id < {span + 1 << SPAN_BITS}"
    bounds = f"FROM ({span << SPAN_BITS}) TO ({span + 1 << SPAN_BITS})"
    return _reshape(tx, within, f"CREATE TABLE {{table}}_{span} PARTITION OF {{table}} FOR VALUES {bounds}")


def in_use(tx: Tx, span: int) -> list[int] | None:
    """Its notifications that are not past retention, or None if they are many. An old span gains none."""
    sql = """SELECT id FROM notifications WHERE id >= :first AND id < :end AND trimmed + 0 = 0
        ORDER BY id LIMIT :limit"""
    kept = tx.all(int, sql, first=span << SPAN_BITS, end=span + 1 << SPAN_BITS, limit=_MOST_MOVED)
    return kept if len(kept) < _MOST_MOVED else None


def drop(tx: Tx, span: int, kept: list[int]) -> bool:
    """The rows of the notifications that are `kept` move out first. False if it has to wait."""
    within = f"notification_id IN ({', '.join(map(str, kept))})" if kept else "false"
    return span not in spans(tx) or _reshape(tx, within, f"DROP TABLE {{table}}_{span}")


def delete_leftovers(tx: Tx) -> None:
    """Rows that were only waiting for their span to be dropped. In a restored database it may never be."""
    for table in TABLES:
        tx.run(
            f"""DELETE FROM {table}
            WHERE NOT EXISTS (SELECT 1 FROM notifications n WHERE n.id = {table}.notification_id)"""
        )


def _reshape(tx: Tx, within: str, change: str) -> bool:
    """Makes the change to each table, with the rows that are `within` out of its way."""
    if any(
        tx.script(f"SELECT 1 FROM {table} WHERE {within} OFFSET {_MOST_MOVED} LIMIT 1") for table in TABLES
    ):
        return False
    # Everyone queues behind a lock that waits, and a backup may hold this one for an hour.
    tx.script("SAVEPOINT reshaping; SET LOCAL lock_timeout = '100ms'")
    try:
        tx.script(f"LOCK TABLE {', '.join(TABLES)}")
    except Exception as error:
        if getattr(error, "sqlstate", None) != _LOCK_NOT_AVAILABLE:
            raise
        tx.script("ROLLBACK TO reshaping")
        return False
    for table in TABLES:
        tx.script(
            f"""CREATE TEMPORARY TABLE moved AS SELECT * FROM {table} WHERE {within};
            DELETE FROM {table} WHERE {within}; {change.format(table=table)};
            INSERT INTO {table} SELECT * FROM moved; DROP TABLE moved"""
        )
    return True
