"""Finds users by what an operator may know of them."""

from tidings.audience.users import User
from tidings.storage.transaction import Tx

_BLOCK_BITS = 12  # As in the indexes `users_by_email` and `users_by_phone`.


def by_address(tx: Tx, app: int, address: str, limit: int) -> list[User]:
    """An email address in any letter case, or a phone number in E.164."""
    # The index leaves out those whose id is their address, as it is for a whole list imported without ids.
    has_it = "lower(email) = lower(:address) AND lower(email) <> id" if "@" in address else "phone = :address"
    sql = f"""SELECT * FROM users WHERE (number >> {_BLOCK_BITS}) IN :blocks
            AND {has_it} AND app_id + 0 = :app
        UNION ALL SELECT * FROM users WHERE app_id = :app AND id = lower(:address) AND lower(email) = id
        LIMIT :limit"""
    return tx.all(User, sql, app=app, address=address, blocks=_blocks(tx), limit=limit)


def _blocks(tx: Tx) -> list[int]:
    """Only those that have a user, since a restore skips billions."""
    sql = f"""WITH RECURSIVE hop(block) AS (
            SELECT min(number) >> {_BLOCK_BITS} FROM users
            UNION ALL
            SELECT (SELECT min(number) >> {_BLOCK_BITS} FROM users
                WHERE number >= ((block + 1) << {_BLOCK_BITS}))
            FROM hop WHERE block IS NOT NULL
        ) SELECT block FROM hop WHERE block IS NOT NULL"""
    return tx.all(int, sql)
