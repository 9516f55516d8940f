"""The tables of clicks.

Clicks are appended to a log, and rolled up later, because adding to a row for each would touch a page for
each. The log is in shards by link, so that a step of the roll-up is short and stays in few pages, and a
link's figures can be brought up to date without the rest.
"""

from collections.abc import Iterable
from typing import NamedTuple

from tidings.storage.sql import Row
from tidings.storage.transaction import Tx, to_json

SHARDS = 128
# Links with neighbouring ids share a shard, as their rows share pages.
SHARD_SHIFT = 8

_CLICKS_A_STEP = 10_000
_ENTRIES_A_STEP = 2000

# Shard, day, device and referrer.
Source = tuple[int, int, int, str]


class Totals(NamedTuple):
    clicks: int = 0
    bot_clicks: int = 0


class Tally(Row):
    day: int
    device: int
    referrer: str
    clicks: int


def shard_of(link: int) -> int:
    return (link >> SHARD_SHIFT) % SHARDS


def append(tx: Tx, clicks: list[tuple[Source, list[int]]]) -> None:
    tx.run(
        """INSERT INTO link_click_log SELECT :first + n, :now, shard, day, device, referrer, clicks, links
        FROM ROWS(:batch, n INT, shard INT, day INT, device INT, referrer TEXT, clicks INT, links TEXT) r""",
        batch=[(place, *source, len(links), to_json(links)) for place, (source, links) in enumerate(clicks)],
        first=tx.take("click_log", len(clicks)),
        now=tx.now,
    )


def oldest(tx: Tx) -> tuple[int, int] | None:
    """The shard that has waited longest, and since when."""
    return tx.first(tuple[int, int], "SELECT shard, logged_at FROM link_click_log ORDER BY id LIMIT 1")


def waiting(tx: Tx, shards: Iterable[int]) -> list[int]:
    sql = """SELECT s.value FROM EACH(:shards) s
        WHERE (SELECT id FROM link_click_log WHERE shard = s.value ORDER BY id LIMIT 1) IS NOT NULL"""
    return tx.all(int, sql, shards=list(shards))


def roll_up(tx: Tx, shard: int) -> bool:
    """One step. Returns whether the shard has more."""
    sql = "SELECT id, clicks FROM link_click_log WHERE shard = :shard ORDER BY id LIMIT :limit FOR UPDATE"
    entries = tx.all(tuple[int, int], sql, shard=shard, limit=_ENTRIES_A_STEP + 1)
    ids, room = [], _CLICKS_A_STEP
    for entry, clicks in entries[:_ENTRIES_A_STEP]:
        ids.append(entry)
        if (room := room - clicks) <= 0:
            break
    tx.run_batch(
        """INSERT INTO link_clicks SELECT link.value, day, device, referrer, count(*)
        FROM link_click_log log CROSS JOIN EACH(log.links) link WHERE log.id IN :batch GROUP BY 1, 2, 3, 4
        ON CONFLICT (link_id, day, device, referrer)
        DO UPDATE SET clicks = link_clicks.clicks + excluded.clicks""",
        ids,
    )
    tx.run_batch("DELETE FROM link_click_log WHERE id IN :batch", ids)
    return len(ids) < len(entries)


def totals(tx: Tx, links: list[int]) -> dict[int, Totals]:
    sql = """SELECT link_id, sum(CASE WHEN device > 0 THEN clicks ELSE 0 END), sum(clicks)
        FROM link_clicks WHERE link_id IN :links GROUP BY link_id"""
    rows = tx.all(tuple[int, int, int], sql, links=links)
    return {link: Totals(people, everyone - people) for link, people, everyone in rows}


def tallies(tx: Tx, link: int, first_day: int, last_day: int) -> list[Tally]:
    sql = """SELECT day, device, referrer, clicks FROM link_clicks
        WHERE link_id = :link AND day BETWEEN :first AND :last ORDER BY day, device, referrer"""
    return tx.all(Tally, sql, link=link, first=first_day, last=last_day)


def delete(tx: Tx, links: list[int]) -> None:
    tx.run_batch("DELETE FROM link_clicks WHERE link_id IN :batch", links)
