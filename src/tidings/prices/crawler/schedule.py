"""Says which products are to be crawled."""

from collections.abc import Sequence

from tidings.pipeline.core import Core
from tidings.storage.transaction import Tx


def want(tx: Tx, core: Core, products: Sequence[tuple[int, str, int]], *, soon: bool) -> None:
    """Crawls each (product id, URL, watchers), or notes its new number of watchers."""
    rows = [(product, url.split("/")[2], url, min(watchers, 8)) for product, url, watchers in products]
    tx.run_batch(
        """INSERT INTO crawls (id, host, url, weight, priority, due_at)
        SELECT id, host, url, weight, weight, :now FROM ROWS(:batch, id INT, host TEXT, url TEXT, weight INT) r
        WHERE true ON CONFLICT (id) DO NOTHING""",
        rows,
        now=tx.now,
    )


def drop(tx: Tx, product_ids: Sequence[int]) -> None:
    tx.run_batch("DELETE FROM crawls WHERE id IN :batch", list(product_ids))
