"""The table of what is to be fetched: products, and errands that need a turn at a host too."""

from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

import msgspec

from tidings.prices.crawler.timing import URGENT
from tidings.storage.sql import Row
from tidings.storage.transaction import Tx, to_json

Errand = Literal["robots", "read"]


class Memo(msgspec.Struct, array_like=True, gc=False):
    # A digest of the URL that gave these, and of the settings by which its answer was read.
    key: int
    made_at: int
    etag: str | None
    modified: str | None


class Visit(Row):
    id: int
    host: str
    url: str
    errand: Errand | None
    via: str | None
    hops: int
    failures: int
    depth: int
    memo: Memo | None


class Level(Row):
    """A host's crawls of one priority."""

    host: str
    priority: int
    due_at: int


class Move(NamedTuple):
    """It stays due, and its next request goes to `host`."""

    id: int
    host: str
    via: str | None
    hops: int
    failures: int


class Done(NamedTuple):
    id: int
    host: str
    due_at: int
    failures: int
    memo: Memo | None


def _levels(tx: Tx, hosts: Iterable[str]) -> list[Level]:
    """With the earliest due time of each. It steps down the index, and reads two rows for a level."""
    return tx.all(
        Level,
        """WITH RECURSIVE levels(host, priority) AS (
            SELECT r.host, (SELECT priority FROM crawls WHERE host = r.host ORDER BY priority DESC LIMIT 1)
            FROM ROWS(:hosts, host TEXT) r
            UNION ALL
            SELECT l.host, (SELECT priority FROM crawls WHERE host = l.host AND priority < l.priority
                ORDER BY priority DESC LIMIT 1)
            FROM levels l WHERE l.priority IS NOT NULL
        )
        SELECT l.host, l.priority,
            (SELECT due_at FROM crawls WHERE host = l.host AND priority = l.priority ORDER BY due_at LIMIT 1)
        FROM levels l WHERE l.priority IS NOT NULL""",
        hosts=[(host,) for host in hosts],
    )


def earliest_at(tx: Tx, hosts: Iterable[str]) -> dict[str, int]:
    """When each of these hosts, if it has work at all, first has some."""
    return {level.host: level.due_at for level in sorted(_levels(tx, hosts), key=lambda level: -level.due_at)}


def pick(tx: Tx, host: str, most: int, taken: Collection[int]) -> tuple[list[Visit], int | None]:
    """What is due at a host and not `taken`, the most pressing first; and when the earliest is due."""
    found = sorted(_levels(tx, [host]), key=lambda level: -level.priority)
    visits: list[Visit] = []
    for level in found:
        if level.due_at <= tx.now and len(visits) < most:
            visits += tx.all(
                Visit,
                """SELECT id, host, url, errand, via, hops, failures, depth, memo FROM crawls
                WHERE host = :host AND priority = :priority AND due_at <= :now AND NOT id IN :taken
                ORDER BY due_at LIMIT :limit""",
                host=host,
                priority=level.priority,
                now=tx.now,
                taken=taken,
                limit=most - len(visits),
            )
    return visits, min((level.due_at for level in found), default=None)


def existing(tx: Tx, ids: list[int]) -> list[int]:
    return tx.all(int, "SELECT id FROM crawls WHERE id IN :ids", ids=ids) if ids else []


def count(tx: Tx, host: str, due_by: int, most: int) -> tuple[int, int]:
    """A host's products, up to `most`, and those of them that are due."""
    sql = """SELECT count(*), count(CASE WHEN due_at <= :due_by THEN 1 END) FROM (SELECT due_at FROM crawls
        WHERE host = :host AND priority <= :urgent ORDER BY priority, due_at LIMIT :most) c"""
    return tx.all(tuple[int, int], sql, host=host, due_by=due_by, urgent=URGENT, most=most)[0]


def add(tx: Tx, products: list[tuple[int, str, str, int]], depth: int = 0) -> None:
    """Each is (id, host, URL, weight). A new one is due now, and a known one takes the weight."""
    tx.run_batch(
        """INSERT INTO crawls (id, host, url, weight, priority, due_at, depth)
        SELECT id, host, url, weight, weight, :now, :depth
        FROM ROWS(:batch, id INT, host TEXT, url TEXT, weight INT) r WHERE true
        ON CONFLICT (id) DO UPDATE SET weight = excluded.weight,
            priority = CASE WHEN crawls.priority = :urgent THEN crawls.priority ELSE excluded.weight END
        WHERE crawls.weight <> excluded.weight""",
        products,
        now=tx.now,
        depth=depth,
        urgent=URGENT,
    )


def hurry(tx: Tx, ids: list[int], apart: int) -> None:
    """Puts them first at their hosts, to be fetched whole, no sooner than `apart` after their last check."""
    tx.run_batch(
        """UPDATE crawls SET priority = :urgent, memo = NULL,
            due_at = LEAST(due_at, GREATEST(:now, checked_at + :apart)) WHERE id IN :batch""",
        ids,
        urgent=URGENT,
        now=tx.now,
        apart=apart,
    )


def earliest_by_host(tx: Tx, ids: list[int]) -> dict[str, int]:
    sql = "SELECT host, min(due_at) FROM crawls WHERE id IN :ids GROUP BY host"
    return dict(tx.all(tuple[str, int], sql, ids=ids))


def add_errand(tx: Tx, number: int, errand: Errand, host: str, url: str, priority: int) -> bool:
    """False if it is there already."""
    sql = """INSERT INTO crawls (id, errand, host, url, priority, due_at)
        VALUES (:id, :errand, :host, :url, :priority, :now) ON CONFLICT (id) DO NOTHING"""
    return bool(tx.run(sql, id=number, errand=errand, host=host, url=url, priority=priority, now=tx.now))


def move(tx: Tx, moves: list[Move]) -> None:
    tx.run_batch(
        """UPDATE crawls SET host = r.host, via = r.via, hops = r.hops, failures = r.failures
        FROM ROWS(:batch, crawl INT, host TEXT, via TEXT, hops INT, failures INT) r WHERE id = r.crawl""",
        moves,
    )


def finish(tx: Tx, done: list[Done]) -> None:
    tx.run_batch(
        """UPDATE crawls SET host = r.host, due_at = r.due_at, failures = r.failures, memo = r.memo,
            priority = weight, via = NULL, hops = 0, checked_at = :now
        FROM ROWS(:batch, crawl INT, host TEXT, due_at INT, failures INT, memo TEXT) r WHERE id = r.crawl""",
        [(d.id, d.host, d.due_at, d.failures, d.memo and to_json(d.memo)) for d in done],
        now=tx.now,
    )


def remove(tx: Tx, ids: Iterable[int]) -> None:
    tx.run_batch("DELETE FROM crawls WHERE id IN :batch", list(ids))
