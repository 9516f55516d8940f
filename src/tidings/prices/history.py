"""A product's past prices: a row for each change, which names the row before it."""

from decimal import Decimal

from tidings import clock
from tidings.storage.sql import Row
from tidings.storage.transaction import Tx

# When a product's row was recorded, and at which version.
Link = tuple[int, int]

_PURGED_TO = "history_purged_to"


class Change(Row):
    recorded_at: int
    product_id: int
    version: int
    earlier_at: int
    earlier_version: int
    at: int
    price: Decimal
    currency: str | None
    # 0 or 1.
    available: int


def add(tx: Tx, changes: list[Change]) -> None:
    tx.run_batch(
        """INSERT INTO price_history SELECT * FROM ROWS(:batch, recorded_at INT, product INT, version INT,
            earlier_at INT, earlier_version INT, at INT, price TEXT, currency TEXT, available INT) r""",
        changes,
    )


def page(tx: Tx, product_id: int, start: Link, limit: int) -> list[Change]:
    """Newest first, from `start` on."""
    return tx.all(
        Change,
        """WITH RECURSIVE chain AS (
            SELECT *, 1 AS place FROM price_history
            WHERE recorded_at = :recorded_at AND product_id = :product AND version = :version
            UNION ALL
            SELECT h.*, c.place + 1 FROM chain c CROSS JOIN price_history h WHERE c.place < :limit
            AND h.recorded_at = c.earlier_at AND h.product_id = c.product_id AND h.version = c.earlier_version
        )
        SELECT recorded_at, product_id, version, earlier_at, earlier_version, at, price, currency, available
        FROM chain ORDER BY place""",
        product=product_id,
        recorded_at=start[0],
        version=start[1],
        limit=limit,
    )


def delete(tx: Tx, product_id: int, last: Link) -> None:
    _delete(
        tx, [(row.recorded_at, product_id, row.version) for row in page(tx, product_id, last, clock.NEVER)]
    )


def purge(tx: Tx, oldest: int, limit: int) -> bool:
    """Deletes about `limit` rows that had been succeeded by `oldest`. False when there are no more."""
    done = tx.counter(_PURGED_TO)
    times = tx.all(
        int,
        """SELECT recorded_at FROM price_history WHERE recorded_at > :done AND recorded_at < :oldest
        ORDER BY recorded_at LIMIT :limit""",
        done=done,
        oldest=oldest,
        limit=limit,
    )
    if times:
        sql = """SELECT earlier_at, product_id, earlier_version FROM price_history
            WHERE recorded_at > :done AND recorded_at <= :last"""
        _delete(tx, tx.all(tuple[int, int, int], sql, done=done, last=times[-1]))
        tx.take(_PURGED_TO, 0, at_least=times[-1])
    return bool(times)


def _delete(tx: Tx, keys: list[tuple[int, int, int]]) -> None:
    tx.run_batch(
        """DELETE FROM price_history WHERE (recorded_at, product_id, version) IN
            (SELECT * FROM ROWS(:batch, recorded_at INT, product INT, version INT) r)""",
        keys,
    )
