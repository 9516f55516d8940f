"""A product's past prices: a row for each change, which names the row before it."""

from decimal import Decimal

from tidings.storage.sql import Row
from tidings.storage.transaction import Tx

# When a product's row was recorded, and its number.
Link = tuple[int, int]

_PURGED_TO = "history_purged_to"


class Entry(Row):
    at: int
    price: Decimal
    currency: str | None
    available: bool


class Change(Row):
    product_id: int
    number: int
    earlier_at: int
    entry: Entry

    @property
    def earlier(self) -> Link:
        return self.earlier_at, self.number - 1


def add(tx: Tx, changes: list[Change]) -> None:
    """They are recorded at the transaction's time."""
    tx.run_batch(
        """INSERT INTO price_history SELECT :now, r.*
        FROM ROWS(:batch, product INT, number INT, earlier_at INT, entry TEXT) r""",
        changes,
        now=tx.now,
    )


def page(tx: Tx, product_id: int, start: Link, limit: int) -> list[Change]:
    """Newest first, from `start` on."""
    return tx.all(
        Change,
        """WITH RECURSIVE chain AS (
            SELECT * FROM price_history WHERE recorded_at = :at AND product_id = :product AND number = :number
            UNION ALL
            SELECT h.* FROM chain c CROSS JOIN price_history h WHERE c.number > :last
            AND h.recorded_at = c.earlier_at AND h.product_id = c.product_id AND h.number = c.number - 1
        )
        SELECT product_id, number, earlier_at, entry FROM chain ORDER BY number DESC""",
        product=product_id,
        at=start[0],
        number=start[1],
        last=start[1] - limit + 1,
    )


def delete(tx: Tx, product_id: int, last: Link) -> None:
    links = [last, *(row.earlier for row in page(tx, product_id, last, last[1]))]
    _delete(tx, [(recorded_at, product_id, number) for recorded_at, number in links])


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
        sql = """SELECT earlier_at, product_id, number - 1 FROM price_history
            WHERE recorded_at > :done AND recorded_at <= :last"""
        _delete(tx, tx.all(tuple[int, int, int], sql, done=done, last=times[-1]))
        tx.take(_PURGED_TO, 0, at_least=times[-1])
    return bool(times)


def _delete(tx: Tx, keys: list[tuple[int, int, int]]) -> None:
    tx.run_batch(
        """DELETE FROM price_history WHERE (recorded_at, product_id, number) IN
            (SELECT * FROM ROWS(:batch, recorded_at INT, product INT, number INT) r)""",
        keys,
    )
