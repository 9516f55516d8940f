"""The console's sessions, and the forms that it has just acted on. New rows clear out the lapsed ones."""

from tidings.storage.transaction import Tx


def add_session(tx: Tx, session: str, secret: str, lifetime: int) -> None:
    tx.run("DELETE FROM console_sessions WHERE expires_at <= :now", now=tx.now)
    sql = "INSERT INTO console_sessions VALUES (:id, :secret, :end)"
    tx.run(sql, id=session, secret=secret, end=tx.now + lifetime)


def secret_of(tx: Tx, session: str) -> str | None:
    sql = "SELECT secret FROM console_sessions WHERE id = :id AND expires_at > :now"
    return tx.first(str, sql, id=session, now=tx.now)


def end_session(tx: Tx, session: str) -> None:
    tx.run("DELETE FROM console_sessions WHERE id = :id", id=session)


def claim_form(tx: Tx, form: str, lifetime: int) -> bool:
    """False if it was submitted before."""
    tx.run("DELETE FROM console_forms WHERE expires_at <= :now", now=tx.now)
    sql = "INSERT INTO console_forms VALUES (:id, NULL, :end) ON CONFLICT (id) DO NOTHING"
    return bool(tx.run(sql, id=form, end=tx.now + lifetime))


def reply_to(tx: Tx, form: str) -> str | None:
    """Empty while the form is being acted on, and None if nobody has claimed it."""
    return tx.first(str, "SELECT coalesce(reply, '') FROM console_forms WHERE id = :id", id=form)


def settle_form(tx: Tx, form: str, reply: str) -> None:
    tx.run("UPDATE console_forms SET reply = :reply WHERE id = :id", id=form, reply=reply)


def release_form(tx: Tx, form: str) -> None:
    tx.run("DELETE FROM console_forms WHERE id = :id", id=form)
