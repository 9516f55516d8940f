"""A product's past prices: a row for each change."""

from decimal import Decimal

from tidings.storage.sql import Row
from tidings.storage.transaction import Tx

# A product's id, and a version of it.
Key = tuple[int, int]


class Change(Row):
    product_id: int
    version: int
    at: int
    price: Decimal
    currency: str | None
    # 0 or 1.
    available: int


def add(tx: Tx, changes: list[Change]) -> None:
    tx.run_batch(
        """INSERT INTO price_history SELECT * FROM ROWS(:batch, product INT, version INT, at INT, price TEXT,
            currency TEXT, available INT) r""",
        changes,
    )


def page(tx: Tx, product_id: int, before: int, limit: int) -> list[Change]:
    """Newest first, below the version `before`."""
    return tx.all(
        Change,
        """SELECT * FROM price_history WHERE product_id = :product AND version < :before
        ORDER BY version DESC LIMIT :limit""",
        product=product_id,
        before=before,
        limit=limit,
    )


def outdated(tx: Tx, after: Key, oldest: int, limit: int) -> tuple[list[Key], Key | None]:
    """Of `limit` rows from `after` on, those that can go; and where to go on.

    A row stays until the next is older than `oldest`, since it says what the price was at that time.
    """
    rows = tx.all(
        tuple[int, int, int],
        """SELECT product_id, version, at FROM price_history
        WHERE (product_id, version) >= (:product, :version) ORDER BY product_id, version LIMIT :limit""",
        product=after[0],
        version=after[1],
        limit=limit,
    )
    first_kept = {product: version for product, version, at in rows if at < oldest}
    keys = [(product, version) for product, version, _ in rows if version < first_kept.get(product, 0)]
    return keys, rows[-1][:2] if len(rows) == limit else None


def delete(tx: Tx, keys: list[Key]) -> None:
    tx.run_batch(
        """DELETE FROM price_history WHERE (product_id, version) IN
            (SELECT * FROM ROWS(:batch, product INT, version INT) r)""",
        keys,
    )


def delete_all(tx: Tx, product_ids: list[int]) -> None:
    tx.run_batch("DELETE FROM price_history WHERE product_id IN :batch", product_ids)
