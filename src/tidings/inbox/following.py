"""The queries behind streams: what is new for anyone, and what some users have missed."""

from typing import NamedTuple

from tidings.inbox.changes import EVERYONE, Change
from tidings.inbox.store import SHOWN, ItemState
from tidings.storage.sql import Row
from tidings.storage.transaction import Tx


class Arrived(Row):
    position: int
    notification: int
    # None for a broadcast.
    users: list[int] | None


class Broadcast(Row):
    app: int
    position: int
    # It is for those who had joined before this position.
    started: int
    topics: list[int]


class Listener(Row):
    user: int
    flags: int
    since: int
    # The position up to which broadcasts have been copied to them.
    mark: int


class Span(NamedTuple):
    user: int
    after: int
    up_to: int


class Missed(NamedTuple):
    """Each list holds the oldest of its kind, in no order."""

    # (position, state).
    rows: list[tuple[int, int]]
    changes: list[Change]
    # (position, notification, whether the user holds it).
    retractions: list[tuple[int, int, bool]]


_BETWEEN = "position > :after AND position <= :up_to"
_IN_SPAN = "position > r.after AND position <= r.up_to"
_OLDEST = "ORDER BY position LIMIT :limit"
_SPANS = "ROWS(:spans, user_no INT, after INT, up_to INT) r"


def audience_sizes(tx: Tx, after: int, up_to: int) -> list[tuple[int, int]]:
    """Each arrival's position, and the bytes that its list of users takes."""
    sql = f"SELECT position, coalesce(length(users), 0) FROM arrivals WHERE {_BETWEEN}"
    return sorted(tx.all(tuple[int, int], sql, after=after, up_to=up_to))


def arrived(tx: Tx, after: int, up_to: int) -> list[Arrived]:
    """In order, without those that have been retracted."""
    sql = f"""SELECT position, notification_id, users FROM arrivals a WHERE {_BETWEEN}
        AND NOT EXISTS (SELECT 1 FROM retractions x WHERE x.position = a.position)"""
    return sorted(tx.all(Arrived, sql, after=after, up_to=up_to), key=lambda arrival: arrival.position)


def arrivals_of(tx: Tx, notification: int) -> list[Arrived]:
    sql = "SELECT position, notification_id, users FROM arrivals WHERE notification_id = :notification"
    return tx.all(Arrived, sql, notification=notification)


def broadcasts_at(tx: Tx, apps: set[int], positions: list[int]) -> list[Broadcast]:
    """Those of these apps."""
    sql = """SELECT app_id, position, min(started), LIST(topic_id) FROM broadcasts
        WHERE app_id IN :apps AND position IN :positions
        AND position >= :lowest AND position <= :highest GROUP BY app_id, position"""
    bounds = {"lowest": min(positions), "highest": max(positions)}
    return tx.all(Broadcast, sql, apps=apps, positions=positions, **bounds)


def listeners(tx: Tx, topic: int, users: list[int]) -> list[Listener]:
    """Those of the users who have an edge to the topic, tombstones included."""
    sql = """SELECT user_no, flags, since, (SELECT merged_to FROM users WHERE number = s.user_no)
        FROM subscriptions s WHERE topic_id = :topic AND user_no IN :users"""
    return tx.all(Listener, sql, topic=topic, users=users)


def owed_broadcasts(tx: Tx, users: list[int], left: int, up_to: int) -> list[int]:
    """Those for whom a broadcast up to that position has yet to be copied in."""
    sql = """SELECT number FROM users u WHERE number IN :users
        AND merged_to < (SELECT max(position) FROM broadcasts WHERE app_id = u.app_id)
        AND (SELECT 1 FROM subscriptions e WHERE e.user_no = u.number AND e.flags < :left
            AND (SELECT 1 FROM broadcasts b WHERE b.topic_id = e.topic_id AND b.started > e.since
                AND b.position > GREATEST(u.merged_to, e.since) AND b.position <= :up_to LIMIT 1) = 1
            LIMIT 1) = 1"""
    return tx.all(int, sql, users=users, left=left, up_to=up_to)


def missed(tx: Tx, spans: list[Span], limit: int) -> list[Missed]:
    """For each span, in order. Every bucket has its own limit, so a long backlog is never sorted."""
    rows = f"""SELECT position, state FROM inbox WHERE bucket = b.id AND user_no = r.user_no
        AND {_IN_SPAN} AND state < {ItemState.deleted} AND {SHOWN} {_OLDEST}"""
    log = f"SELECT position, notification_id, state FROM inbox_changes WHERE {_IN_SPAN} AND user_no ="
    held = """SELECT count(*) FROM inbox WHERE bucket IN (SELECT id FROM inbox_buckets)
        AND user_no = r.user_no
        AND position IN (SELECT position FROM arrivals WHERE notification_id = c.notification_id)"""
    sql = f"""SELECT
            (SELECT LIST(position, notification_id, state) FROM ({log} r.user_no {_OLDEST}) c),
            (SELECT LIST(position, notification_id, held) FROM (
                SELECT position, notification_id, ({held}) AS held FROM ({log} {EVERYONE} {_OLDEST}) c) h)
        FROM {_SPANS}"""
    logged = tx.all(tuple[list[Change], list[tuple[int, int, bool]]], sql, spans=spans, limit=limit)
    sql = f"""SELECT r.user_no, r.after, (SELECT LIST(position, state) FROM ({rows}) i)
        FROM {_SPANS} CROSS JOIN inbox_buckets b"""
    found: dict[tuple[int, int], list[tuple[int, int]]] = {span[:2]: [] for span in spans}
    for user, after, some in tx.all(
        tuple[int, int, list[tuple[int, int]]], sql, spans=[*set(spans)], limit=limit
    ):
        found[user, after] += some
    return [Missed(found[span[:2]], *log) for span, log in zip(spans, logged, strict=True)]


def valid_tokens(tx: Tx, tokens: list[tuple[int, int]]) -> set[tuple[int, int]]:
    """Those of these (user, token) that have not been ended."""
    sql = """SELECT t.user_no, t.id FROM ROWS(:tokens, user_no INT, id INT) r
        CROSS JOIN tokens t WHERE t.user_no = r.user_no AND t.id = r.id"""
    return set(tx.all(tuple[int, int], sql, tokens=tokens))
