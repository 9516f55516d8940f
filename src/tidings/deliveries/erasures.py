"""Finds and removes erased users' names in old notifications.

No index leads from a user to the sends that name them, since every send would pay for one. So one pass
through an app's notifications serves all the erasures that are waiting.
"""

import msgspec

from tidings.deliveries.models import Notification
from tidings.storage.sql import Row
from tidings.storage.transaction import Tx, to_json

_ROWS = 2000
_CHARACTERS = 2 << 20


class Erasure(Row):
    user: int
    app: int
    # Later notifications that use the id mean its next owner.
    last_notification: int
    names: str


class _Subjects(msgspec.Struct, gc=False):
    topics: tuple[str, ...] = ()


class _People(msgspec.Struct, gc=False):
    users: tuple[int, ...] = ()
    addresses: tuple[str, ...] = ()
    actor: int | None = None


class Mentions(Row):
    """The parts of a notification that may name somebody."""

    id: int
    content: _Subjects
    plan: _People


def add(tx: Tx, user: int, app: int, names: str) -> None:
    sql = "INSERT INTO erasures VALUES (:user, :app, :last, :names) ON CONFLICT DO NOTHING"
    tx.run(sql, user=user, app=app, last=tx.counter("notification"), names=names)


def waiting(tx: Tx, limit: int) -> list[Erasure]:
    return tx.all(Erasure, "SELECT * FROM erasures ORDER BY user_no LIMIT :limit", limit=limit)


def end(tx: Tx, users: list[int]) -> None:
    tx.run_batch("DELETE FROM erasures WHERE user_no IN :batch", users)


def mentions(tx: Tx, app: int, before: int) -> list[Mentions]:
    """A page of the app's notifications, newest first, bounded in rows and in size."""
    sql = """SELECT id, (SELECT length(content) + length(plan) FROM contents WHERE notification_id = n.id)
        FROM notifications n WHERE app_id = :app AND id < :before ORDER BY id DESC LIMIT :limit"""
    ids, room = [], _CHARACTERS
    for number, size in sorted(
        tx.all(tuple[int, int], sql, app=app, before=before, limit=_ROWS), reverse=True
    ):
        ids.append(number)
        if (room := room - size) < 0:
            break
    sql = "SELECT notification_id, content, plan FROM contents WHERE notification_id IN :ids"
    return tx.all(Mentions, sql, ids=ids)


def lock(tx: Tx, ids: list[int]) -> list[Notification]:
    sql = """SELECT notification_id, content, plan, 0 FROM contents WHERE notification_id IN :ids
        ORDER BY notification_id FOR UPDATE"""
    return tx.all(Notification, sql, ids=ids)


def rewrite(tx: Tx, app: int, changes: list[tuple[Notification, Notification]]) -> None:
    """Takes each as it was, and as it is to be."""
    tx.run_batch(
        """UPDATE contents SET content = r.new_content, plan = r.new_plan
        FROM ROWS(:batch, id INT, new_content TEXT, new_plan TEXT) r WHERE notification_id = r.id""",
        [(new.id, to_json(new.content), to_json(new.plan)) for _, new in changes],
    )
    tx.run_batch(
        "DELETE FROM attachments WHERE notification_id IN :batch",
        [new.id for old, new in changes if old.plan.has_files and not new.plan.has_files],
    )
    tx.run_batch(
        """DELETE FROM notification_topics WHERE (app_id, topic, notification_id)
        IN (SELECT * FROM ROWS(:batch, app INT, name TEXT, id INT) r)""",
        [(app, key, new.id) for old, new in changes for key in {*old.content.topics} - {*new.content.topics}],
    )


def idempotency_keys(tx: Tx, ids: list[int]) -> list[tuple[int, str]]:
    sql = "SELECT notification_id, key FROM idempotency_keys WHERE is_post = 0 AND notification_id IN :ids"
    return tx.all(tuple[int, str], sql, ids=ids)


def delete_idempotency_keys(tx: Tx, ids: list[int]) -> None:
    tx.run_batch("DELETE FROM idempotency_keys WHERE is_post = 0 AND notification_id IN :batch", ids)
