"""Accounts: users who registered themselves, with an address and a password.

Anyone may register any address, so several accounts may wait at one, and one at most is verified. They
all share a salt: one hash then finds the right one, and takes as long however many there are, or none.
"""

from tidings.storage.sql import Row
from tidings.storage.transaction import Tx

_AT = "FROM accounts WHERE app_id = :app AND address = :address"


class Account(Row):
    user: int
    app: int
    address: str
    password: str
    verified: bool


def of_user(tx: Tx, user: int) -> Account | None:
    return tx.first(Account, "SELECT * FROM accounts WHERE user_no = :user", user=user)


def owner(tx: Tx, app: int, address: str) -> Account | None:
    """The verified one."""
    return tx.first(Account, f"SELECT * {_AT} AND verified = 1", app=app, address=address)


def foremost(tx: Tx, app: int, address: str) -> Account | None:
    """The verified one, or else the oldest."""
    sql = f"SELECT * {_AT} ORDER BY verified DESC, user_no + 0 LIMIT 1"
    return tx.first(Account, sql, app=app, address=address)


def with_password(tx: Tx, app: int, address: str, hashed: str) -> Account | None:
    """Locked, so that no token is given for a password that is being changed."""
    sql = f"SELECT * {_AT} AND password = :hashed ORDER BY verified DESC, user_no + 0 LIMIT 1 FOR UPDATE"
    return tx.first(Account, sql, app=app, address=address, hashed=hashed)


def save(tx: Tx, account: Account) -> None:
    tx.run_batch(
        """INSERT INTO accounts
        SELECT * FROM ROWS(:batch, user_no INT, app INT, address TEXT, password TEXT, verified INT) r
        WHERE true ON CONFLICT (user_no) DO UPDATE
        SET address = excluded.address, password = excluded.password, verified = excluded.verified""",
        [(account.user, account.app, account.address, account.password, int(account.verified))],
    )


def drop_unverified(tx: Tx, app: int, address: str) -> None:
    tx.run(f"DELETE {_AT} AND verified = 0", app=app, address=address)


def erase(tx: Tx, user: int) -> None:
    tx.run("DELETE FROM accounts WHERE user_no = :user", user=user)
