"""The errand of reading a URL once. It takes its turn at the host, and leaves a result to be collected."""

from tidings.clock import SECOND
from tidings.live.pubsub import Subject
from tidings.pipeline.core import Core
from tidings.prices.crawler import crawls, hosts, timing
from tidings.prices.sources.contract import Finding, host_of
from tidings.storage.transaction import Tx, to_json

_UNCOLLECTED = 120 * SECOND
READY: Subject[int] = Subject("crawler.read", int)


def leave(tx: Tx, core: Core, results: list[tuple[int, Finding | None]]) -> None:
    tx.run_batch(
        """INSERT INTO crawl_results SELECT id, :now, finding FROM ROWS(:batch, id INT, finding TEXT) r
        WHERE true ON CONFLICT (id) DO NOTHING""",
        [(number, to_json(finding)) for number, finding in results],
        now=tx.now,
    )
    for number, _ in results:
        tx.after_commit(core.pubsub.publish, READY, number)


def send(tx: Tx, core: Core, number: int, url: str) -> None:
    crawls.add_errand(tx, number, "read", host_of(url), url, timing.READ)
    hosts.wake(tx, core, {host_of(url): tx.now})


def result(tx: Tx, number: int) -> Finding | None:
    found = tx.first(tuple[Finding], "SELECT finding FROM crawl_results WHERE id = :id", id=number)
    return found[0] if found else None


def clear_away(tx: Tx, number: int) -> None:
    """With any results whose callers had gone."""
    crawls.remove(tx, [number])
    sql = "DELETE FROM crawl_results WHERE id < 0 AND (id = :id OR made_at < :oldest)"
    tx.run(sql, id=number, oldest=tx.now - _UNCOLLECTED)
