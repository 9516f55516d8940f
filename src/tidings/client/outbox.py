"""The caller's own outbox: a send that commits, or rolls back, with the caller's transaction."""

import re
from typing import Unpack

from tidings.client import wire
from tidings.client.connections import Borrowed, borrow
from tidings.client.errors import BadArgument
from tidings.client.fields import Post, Send

DEFAULT_TABLE = "tidings_outbox"

# Ids are never reused, or a slow relay could delete a new row in place of one that it has forwarded.
_ID_COLUMN = {
    "sqlite": "INTEGER PRIMARY KEY AUTOINCREMENT",
    "postgresql": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
}
_TIME_TYPE = {"sqlite": "TEXT", "postgresql": "TIMESTAMPTZ"}


class Outbox:
    """Writes rows for `tidings relay` to forward. It needs no server, URL or key, and never commits."""

    def __init__(self, table: str = DEFAULT_TABLE) -> None:
        if not re.fullmatch(r"[a-z_][a-z0-9_]{0,49}", table):
            raise BadArgument("The table's name must be up to 50 lower-case letters, digits and underscores.")
        self.table = table

    def schema(self, dialect: str) -> list[str]:
        """The statements that make the table, for a migration. `dialect` is sqlite or postgresql."""
        _check(dialect)
        return [
            f"""CREATE TABLE IF NOT EXISTS "{self.table}" (
    id {_ID_COLUMN[dialect]},
    kind TEXT NOT NULL CHECK (kind IN ('send', 'post')),
    idempotency_key TEXT NOT NULL CHECK (idempotency_key <> ''),
    body TEXT NOT NULL,
    created_at {_TIME_TYPE[dialect]} NOT NULL DEFAULT CURRENT_TIMESTAMP,
    not_before BIGINT NOT NULL DEFAULT 0,
    rejection TEXT
)""",
            f'CREATE INDEX IF NOT EXISTS "{self.table}_waiting" ON "{self.table}" (id) '
            "WHERE rejection IS NULL",
        ]

    def create_table(self, connection: object) -> None:
        """Make the table unless it is there."""
        borrowed = borrow(connection)
        for statement in self.schema(borrowed.dialect):
            borrowed.execute(statement)

    def send(self, connection: object, /, **fields: Unpack[Send]) -> str:
        """As `Tidings.send`, once the transaction commits. Returns the idempotency key."""
        body = wire.named(fields)
        key = str(body.pop("idempotency_key", None) or wire.new_idempotency_key())
        self._write(borrow(connection), "send", key, body)
        return key

    def post(self, connection: object, /, **fields: Unpack[Post]) -> None:
        """As `Tidings.post`, once the transaction commits."""
        self._write(borrow(connection), "post", f"post {fields.get('id')}", wire.named(fields))

    def _write(self, borrowed: Borrowed, kind: str, key: str, body: dict[str, object]) -> None:
        _check(borrowed.dialect)
        borrowed.execute(
            f'INSERT INTO "{self.table}" (kind, idempotency_key, body) VALUES ({{}}, {{}}, {{}})',
            (kind, key, wire.encode(body).decode()),
        )


def _check(dialect: str) -> None:
    if dialect not in _ID_COLUMN:
        raise BadArgument(f"The outbox works on sqlite and postgresql, not on {dialect}.")
