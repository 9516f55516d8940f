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
    blocks = list(range((tx.counter("user") >> _BLOCK_BITS) + 1))
    return tx.all(User, sql, app=app, address=address, blocks=blocks, limit=limit)
