"""The one-time secrets in invites and in account mail. Only their hashes are stored."""

import secrets
from typing import Literal

from tidings.apps.store import digest
from tidings.storage.sql import Row
from tidings.storage.transaction import Tx

# The first two prove an address.
Purpose = Literal["email", "phone", "reset", "invite"]


class Code(Row):
    digest: str
    user: int
    purpose: Purpose
    address: str | None
    expires_at: int


def add(tx: Tx, user: int, purpose: Purpose, address: str | None, lifetime: int) -> str:
    """Returns the secret."""
    secret = secrets.token_hex(16)
    tx.run(
        "INSERT INTO codes VALUES (:digest, :user, :purpose, :address, :expires_at)",
        digest=digest(secret),
        user=user,
        purpose=purpose,
        address=address,
        expires_at=tx.now + lifetime,
    )
    return secret


def find(tx: Tx, secret: str, *purposes: Purpose) -> Code | None:
    sql = "SELECT * FROM codes WHERE digest = :digest AND expires_at > :now"
    code = tx.first(Code, sql, digest=digest(secret), now=tx.now)
    return code if code and code.purpose in purposes else None


def spend(tx: Tx, code: Code) -> bool:
    """False if somebody else was quicker."""
    return tx.run("DELETE FROM codes WHERE digest = :digest", digest=code.digest) > 0


def pending_address(tx: Tx, user: int, purpose: Purpose) -> str | None:
    sql = (
        "SELECT address FROM codes WHERE user_no = :user AND purpose = :purpose AND expires_at > :now LIMIT 1"
    )
    return tx.first(str, sql, user=user, purpose=purpose, now=tx.now)


def void(tx: Tx, user: int, *purposes: Purpose) -> None:
    sql = "DELETE FROM codes WHERE user_no = :user AND purpose IN TEXTS(:purposes)"
    tx.run(sql, user=user, purposes=purposes)


def erase(tx: Tx, user: int) -> None:
    tx.run("DELETE FROM codes WHERE user_no = :user", user=user)


def purge(tx: Tx, limit: int) -> int:
    sql = "SELECT digest FROM codes WHERE expires_at <= :now ORDER BY expires_at LIMIT :limit"
    expired = tx.all(str, sql, now=tx.now, limit=limit)
    return tx.run_batch("DELETE FROM codes WHERE digest IN TEXTS(:batch)", expired)
