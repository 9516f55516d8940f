"""The checks that wait, and the reminders that become checks. A check commits with the change behind it."""

from collections.abc import Iterable

from tidings.live.pubsub import Subject
from tidings.pipeline.core import Core
from tidings.prices.status import Check
from tidings.storage.transaction import Tx, to_json

ADDED: Subject[None] = Subject("price_checks", None)


def add(tx: Tx, core: Core, checks: list[tuple[int, Check]]) -> None:
    """Each is paired with its product's id."""
    if checks:
        _insert(tx, checks)
        tx.run(
            """INSERT INTO price_turns SELECT p.value, :now FROM EACH(:ids) p
            WHERE true ON CONFLICT DO NOTHING""",
            ids=[product for product, _ in checks],
            now=tx.now,
        )
        tx.after_commit(core.pubsub.publish, ADDED, None)


def next_products(tx: Tx, limit: int) -> list[int]:
    """Those that have waited longest for a turn."""
    sql = "SELECT product_id FROM price_turns WHERE turn <= :now ORDER BY turn LIMIT :limit"
    return tx.all(int, sql, now=tx.now, limit=limit)


def postpone(tx: Tx, product_ids: list[int], until: int) -> None:
    tx.run_batch("UPDATE price_turns SET turn = :until WHERE product_id IN :batch", product_ids, until=until)


def first_of(tx: Tx, product_ids: list[int]) -> dict[int, Check]:
    """A product's checks are worked in order."""
    sql = """SELECT p.value,
        (SELECT work FROM price_checks WHERE product_id = p.value ORDER BY version LIMIT 1)
        FROM EACH(:ids) p"""
    return {
        product: check for product, check in tx.all(tuple[int, Check | None], sql, ids=product_ids) if check
    }


def end_turns(tx: Tx, worked: list[tuple[int, Check]]) -> None:
    """Ends the checks that have no step left. A product that has more to do goes to the back."""
    ids = [product for product, _ in worked]
    tx.run_batch(
        """DELETE FROM price_checks WHERE (product_id, version) IN
            (SELECT * FROM ROWS(:batch, product INT, version INT) r)""",
        [(product, check.version) for product, check in worked],
    )
    _insert(tx, [(product, check) for product, check in worked if check.steps])
    tx.run_batch(
        """DELETE FROM price_turns WHERE product_id IN :batch
        AND NOT EXISTS (SELECT 1 FROM price_checks c WHERE c.product_id = price_turns.product_id)""",
        ids,
    )
    postpone(tx, ids, tx.now)


def remind(tx: Tx, reminders: Iterable[tuple[int, int]]) -> None:
    """Each is a time and a product's id."""
    tx.run_batch(
        """INSERT INTO price_reminders SELECT * FROM ROWS(:batch, due_at INT, product INT) r
        WHERE true ON CONFLICT DO NOTHING""",
        list(reminders),
    )


def due_reminders(tx: Tx, limit: int) -> list[tuple[int, int]]:
    sql = "SELECT * FROM price_reminders WHERE due_at <= :now ORDER BY due_at, product_id LIMIT :limit"
    return tx.all(tuple[int, int], sql, now=tx.now, limit=limit)


def end_reminders(tx: Tx, reminders: list[tuple[int, int]]) -> None:
    tx.run_batch(
        """DELETE FROM price_reminders WHERE (due_at, product_id) IN
            (SELECT * FROM ROWS(:batch, due_at INT, product INT) r)""",
        reminders,
    )


def _insert(tx: Tx, checks: list[tuple[int, Check]]) -> None:
    tx.run_batch(
        "INSERT INTO price_checks SELECT * FROM ROWS(:batch, product INT, version INT, work TEXT) r",
        [(product, check.version, to_json(check)) for product, check in checks],
    )
