"""Users' tokens. Each is a row, so that it can be listed and ended. Its text is not kept."""

import secrets
from typing import Literal, NamedTuple

from tidings.live.pubsub import PubSub, Subject
from tidings.storage.sql import Row
from tidings.storage.transaction import Tx

# Who gave it: the app's backend with a key, a password, or an invite link.
Kind = Literal["key", "password", "invite"]


class Token(Row):
    user: int
    id: int
    kind: Kind
    name: str | None
    created_at: int
    expires_at: int


class Ended(NamedTuple):
    """One token of the user with this number, or with `token` 0 all of them."""

    user: int
    token: int = 0


# Expiry is not announced.
ENDED: Subject[list[Ended]] = Subject("tokens.ended", list[Ended])


def new(tx: Tx, user: int, kind: Kind, name: str | None, expires_at: int) -> Token:
    # Random, so that no token comes back to life in a database that was restored.
    return Token(user, 1 + secrets.randbits(59), kind, name, tx.now, expires_at)


def add(tx: Tx, tokens: list[Token]) -> None:
    tx.run_batch(
        """INSERT INTO tokens SELECT * FROM
        ROWS(:batch, user_no INT, id INT, kind TEXT, name TEXT, created_at INT, expires_at INT) r""",
        tokens,
    )


def holder(tx: Tx, user: int, token: int) -> tuple[int, str, str] | None:
    """The app's number and name and the user's id, unless the token has been ended."""
    sql = """SELECT u.app_id, (SELECT name FROM apps WHERE id = u.app_id), u.id FROM users u
        WHERE u.number = :user AND EXISTS (SELECT 1 FROM tokens WHERE user_no = :user AND id = :token)"""
    return tx.first(tuple[int, str, str], sql, user=user, token=token)


def introduction(tx: Tx, user: int) -> tuple[str, str, str | None, str | None] | None:
    """The app's name, and the user's id, name and email."""
    sql = """SELECT (SELECT name FROM apps WHERE id = u.app_id), u.id, u.name, u.email FROM users u
        WHERE u.number = :user"""
    return tx.first(tuple[str, str, str | None, str | None], sql, user=user)


def end(tx: Tx, pubsub: PubSub, user: int, token: int) -> bool:
    """Returns whether there was one."""
    found = tx.run("DELETE FROM tokens WHERE user_no = :user AND id = :token", user=user, token=token)
    if found:
        tx.after_commit(pubsub.publish, ENDED, [Ended(user, token)])
    return bool(found)


def end_all(tx: Tx, pubsub: PubSub, user: int) -> None:
    tx.run("DELETE FROM tokens WHERE user_no = :user", user=user)
    tx.after_commit(pubsub.publish, ENDED, [Ended(user)])


def page(tx: Tx, user: int, after: int, limit: int) -> list[Token]:
    """Those that have not expired, by id."""
    sql = """SELECT * FROM tokens WHERE user_no = :user AND id > :after AND expires_at + 0 > :now
        ORDER BY id LIMIT :limit"""
    return tx.all(Token, sql, user=user, after=after, now=tx.now, limit=limit)


def beyond_newest(tx: Tx, user: int, kind: Kind, kept: int) -> list[int]:
    sql = """SELECT id FROM tokens WHERE user_no = :user AND kind = :kind
        ORDER BY created_at DESC LIMIT 100 OFFSET :kept"""
    return tx.all(int, sql, user=user, kind=kind, kept=kept)


def purge(tx: Tx, limit: int) -> int:
    sql = "SELECT user_no, id FROM tokens WHERE expires_at <= :now ORDER BY expires_at LIMIT :limit"
    return tx.run_batch(
        "DELETE FROM tokens WHERE (user_no, id) IN (SELECT * FROM ROWS(:batch, owner INT, token INT) r)",
        tx.all(tuple[int, int], sql, now=tx.now, limit=limit),
    )
