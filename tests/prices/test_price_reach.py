"""No query about prices reads a whole table, though the tables are large and have no statistics."""

from watched import DAY, NO_CRAWLING, URL, Watched

from embedded import embed  # noqa: F401
from server.test_query_reach import MOST_ROWS, NUMBERS, ROWS, Metered
from tidings.prices import retention
from tidings.storage import transaction

NEVER = 9 * 10**12
FILLING = [
    ("products", "n, 1, 'https://shop.example/' || n, NULL, 1, 0, 1, '[]'"),
    ("price_history", f"{NEVER}, n, 1, 0, '[]'"),
    ("price_checks", "n, 1, '[]'"),
    ("price_turns", f"n, {NEVER}"),
    ("price_reminders", f"{NEVER}, n"),
    ("watches", "n, 1, n, n, 0, 0, '[]', 0, '100', 'EUR', NULL, NULL, NULL, NULL, NULL"),
    # The product under test, with one threshold that no price reaches.
    ("watches", "1, 1, n, n, 0, 0, '[1e-6]', 0, '100', 'EUR', NULL, NULL, NULL, NULL, NULL"),
]


def test_no_statement_goes_through_a_whole_table(embed, monkeypatch):  # noqa: F811
    server = embed(**NO_CRAWLING | {"role": ["api"]}, prices={"history_days": 1})
    kettle, costs, plain = Watched(server), {}, transaction.Tx.__init__
    kettle.feed(100)

    def fill(tx):
        for table, columns in FILLING:
            if server.database_url:
                tx.run(f"ALTER TABLE {table} SET (autovacuum_enabled = false)")
            tx.run(f"INSERT INTO {table} SELECT {columns} FROM {NUMBERS}")
        tx.run(f"UPDATE products SET watchers = {ROWS} WHERE id = 1")

    server.write(fill)
    monkeypatch.setattr(
        transaction.Tx, "__init__", lambda tx, c, *a, **k: plain(tx, Metered(c, costs), *a, **k)
    )
    watch = kettle.watch(back_in_stock=True, percent_drop=5)
    kettle.feed(90, 100)
    kettle.feed(100, available=False)
    kettle.feed(100)
    other = Watched(server, URL + "-other")
    other.watch()
    other.see(state="blocked")
    other.wait(4 * DAY)
    assert (kettle.alerts(), other.notices(), len(kettle.history)) == (["90", "100"], ["blocked"], 5)
    server.get("/v1/products")
    server.delete(f"/v1/users/ada/watches/{watch['id']}")
    server.run(retention.clean_up(server.core))
    assert len(kettle.history) == 1
    assert {sql: rows for sql, rows in costs.items() if rows > MOST_ROWS} == {}
