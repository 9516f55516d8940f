"""The shop's feed, and the alerts of a drop."""

import json
import random
import statistics
import time
from collections.abc import Iterable, Iterator
from contextlib import closing

from bench.checks import patience, require_equal, wait_until
from bench.figures import Baseline, Figure, compared
from bench.measurements import crawling, reading
from bench.measurements.entry import Measurement
from bench.run import Run
from bench.server import Tidings, user_id
from bench.storage import SqliteStore, Store

_NO_CRAWLING = 'role = ["api", "worker"]\n'
_BATCH = 10_000
_DROPS = 500
_PRODUCT = "https://shop.example/products/item-"


def feeding(run: Run) -> Iterator[Figure]:
    """One client feeds 500,000 products with titles, in requests of 10,000 that were encoded beforehand: when
    they are new, when every price has changed, when none has, and when every price has changed and the
    products come in random order. Then 20,000 products that have a watcher each all drop, timed until the
    last alert."""
    count = run.scaled(500_000, at_least=_BATCH)
    shuffled = random.Random(1).sample(range(count), count)
    rounds = (
        ("new products", range(count), "100.00"),
        ("all changed", range(count), "99.00"),
        ("none changed", range(count), "99.00"),
        ("all changed, in random order", shuffled, "98.00"),
    )
    with run.tidings(settings=_NO_CRAWLING) as tidings:
        for number, (work, products, price) in enumerate(rounds):
            bodies = list(_bodies(products, price))
            with run.timed(tidings, f"feed-{number}") as timing:
                accepted = sum(tidings.api.request("POST", "/v1/prices", body)["accepted"] for body in bodies)
            require_equal("Prices accepted", accepted, count)
            yield Figure(f"Fed prices: {work}", count / timing.seconds, "/s", floor=50_000)
        history = tidings.api.get(f"/v1/products/{count}/history")["items"]
        require_equal("A product's history", [row["price"] for row in history], ["98.00", "99.00", "100.00"])

        watched = range(run.scaled(20_000, at_least=100))
        for start in watched[::_BATCH]:
            items = [{"user": user_id(n), "url": _url(n)} for n in watched[start : start + _BATCH]]
            require_equal("Bad watches", tidings.api.post("/v1/watches", {"items": items})["errors"], [])
        bodies = list(_bodies(watched, "80.00"))
        with run.timed(tidings, "many-drops") as timing:
            for body in bodies:
                tidings.api.request("POST", "/v1/prices", body)
            waiting = list(watched[::-97])
            wait_until("the alerts", lambda: _have_alerts(tidings, waiting), timeout=patience(len(watched)))
        require_equal("Items in inboxes", set(tidings.unread(watched[::7])), {1})
        yield Figure("Drops of products with one watcher, alerted", len(watched) / timing.seconds, "/s")


def one_drop(run: Run) -> Iterator[Figure]:
    """A product with a million watchers, loaded by SQL, drops below all their targets: from the feed's
    request until the last inbox has its alert. Once all have the same target, and once one of 4,000 that are
    spread over the users. The default channels are used, and nobody has a device."""
    watchers = run.scaled(1_000_000, at_least=1000)
    for targets in (1, 4000):
        with run.store() as store:
            _seed(run, store)
            cents = f"n * 7919 % {targets}"
            watch = {"threshold": f"threshold + {cents} * 10000", "user_no": "user_no + n", "id": "id + n"}
            watch["rule"] = f"'[\"' || (5000 + {cents}) || 'e-2\"]'"
            _clone(store, watchers - 1, {"users": _USERS, "watches": watch}, f"watchers = {watchers}")
            with run.tidings_on(store, _NO_CRAWLING) as tidings:
                last = max(range(watchers), key=lambda n, targets=targets: (n * 7919 % targets, n))
                with run.timed(tidings, f"drop-{targets}") as timing:
                    _drop(tidings, 0)
                    _wait_for_alert(tidings, last, every=0.05)
                sent = tidings.api.get("/v1/notifications?limit=1000")["items"]
                delivered = sum(notification["counts"]["inbox"]["delivered"] for notification in sent)
                require_equal("Alerts in inboxes", delivered, watchers)
                sample = tidings.unread(range(0, watchers, watchers // 100))
                require_equal("Items in sampled inboxes", set(sample), {1})
        work = f"One drop, {watchers:,} watchers with {targets:,} target{'s' * (targets > 1)}: all alerts"
        yield Figure(work, timing.seconds, "s", floor=10 * run.scale)


def drops_at_size(run: Run) -> Iterator[Figure]:
    """With 100,000 products and then 10 million, each with one watch, loaded by SQL: 500 random products drop
    one after another. The median time from the feed's request until the alert is in the inbox."""
    medians = {}
    for size in (100_000, run.scaled(10_000_000, at_least=200_000)):
        product = {"id": "id + n", "key": f"'{_PRODUCT}' || substr(CAST(1000000000 + n AS TEXT), 2)"}
        watch = {"product_id": "product_id + n", "user_no": "user_no + n / 10", "id": "id + n"}
        with run.store() as store:
            _seed(run, store)
            _clone(store, size // 10, {"users": _USERS})
            history = {"product_id": "product_id + n"}
            _clone(store, size - 1, {"products": product, "watches": watch, "price_history": history})
            with run.tidings_on(store, _NO_CRAWLING) as tidings:
                tidings.wait_until_at_rest()
                seconds = []
                for user in random.Random(1).sample(range(size // 10), _DROPS):
                    began = time.monotonic()
                    _drop(tidings, user * 10)
                    _wait_for_alert(tidings, user, every=0)
                    seconds.append(time.monotonic() - began)
        medians[size] = statistics.median(seconds) * 1000
    (few, before), (many, after) = medians.items()
    work = f"A drop's alert among {many:,} products and watches, median"
    yield compared(work, after, "ms", Baseline(f"among {few:,}", before), floor=1.5)


_USERS = {"number": "number + n", "id": f"'{user_id('')}' || n"}


def _url(product: int) -> str:
    return f"{_PRODUCT}{product:09}"


def _bodies(products: Iterable[int], price: str) -> Iterator[bytes]:
    items = [
        {"url": _url(n), "price": price, "currency": "EUR", "title": f"Copper kettle, model {n}"}
        for n in products
    ]
    return (json.dumps({"items": items[at : at + _BATCH]}).encode() for at in range(0, len(items), _BATCH))


def _drop(tidings: Tidings, product: int) -> None:
    (body,) = _bodies([product], "49.00")
    require_equal("Prices accepted", tidings.api.request("POST", "/v1/prices", body)["accepted"], 1)


def _wait_for_alert(tidings: Tidings, user: int, *, every: float) -> None:
    wait_until("an alert", lambda: tidings.inbox(user, limit=1)["items"], timeout=600, every=every)


def _have_alerts(tidings: Tidings, users: list[int]) -> bool:
    """Strikes off those who have one."""
    while users and tidings.inbox(users[0], limit=1)["items"]:
        del users[0]
    return not users


def _seed(run: Run, store: Store) -> None:
    """Product 0 at 100, which user 0 watches for 50."""
    with run.tidings_on(store, _NO_CRAWLING) as tidings:
        tidings.api.request("POST", "/v1/prices", *_bodies([0], "100.00"))
        tidings.api.post(f"/v1/users/{user_id(0)}/watches", {"url": _url(0), "target_price": "50"})


def _clone(store: Store, clones: int, tables: dict[str, dict[str, str]], change: str = "") -> None:
    """Copies each table's one row, with these columns worked out from the copy's number `n`."""
    with closing(store.connect()) as database:
        if isinstance(store, SqliteStore):
            database.execute("PRAGMA journal_mode = OFF").fetchall()
            database.execute("PRAGMA cache_size = -300000")
        for table, differences in tables.items():
            database.execute(f"CREATE TEMPORARY TABLE original AS SELECT * FROM {table}")
            columns = [column[0] for column in database.execute("SELECT * FROM original").description]
            database.execute(
                f"""WITH RECURSIVE clones (n) AS
                    (SELECT CAST(1 AS BIGINT) UNION ALL SELECT n + 1 FROM clones WHERE n < {clones})
                INSERT INTO {table} SELECT {", ".join(differences.get(c, c) for c in columns)}
                FROM clones CROSS JOIN original"""
            )
            database.execute("DROP TABLE original")
        database.execute(
            f"UPDATE counters SET value = value + {clones} WHERE name IN ('user', 'product', 'watch')"
        )
        if change:
            database.execute(f"UPDATE products SET {change}")


MEASUREMENTS = {
    "feed": Measurement(feeding),
    "price-drop": Measurement(one_drop),
    "price-scale": Measurement(drops_at_size, by_default=False),
    **reading.MEASUREMENTS,
    **crawling.MEASUREMENTS,
}
