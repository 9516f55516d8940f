"""The relay's side of the outbox table, on a connection of its own."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct

from tidings.client.errors import BadArgument, TidingsError
from tidings.client.outbox import Outbox

_IDS_AT_ONCE = 500


class DatabaseFailed(TidingsError):
    """The application's database cannot be reached, is locked, or has no such table."""


class Row(Struct):
    id: int
    kind: str
    idempotency_key: str
    body: str
    created_at: str
    rejection: str | None


class OutboxStore:
    def __init__(self, database: str, outbox: Outbox) -> None:
        """`database` is a PostgreSQL URL, or an SQLite file's path or URL."""
        self._outbox, self._table = outbox, f'"{outbox.table}"'
        self._connection: Any = None
        scheme, is_url, rest = database.partition("://")
        # SQLAlchemy's URLs name a driver too, as in postgresql+psycopg://.
        scheme = scheme.partition("+")[0] if is_url else "sqlite"
        if scheme not in ("sqlite", "postgresql", "postgres"):
            raise BadArgument("The database must be an SQLite file, or a URL that begins with postgresql://.")
        self._file = Path(rest.removeprefix("/") if is_url else database) if scheme == "sqlite" else None
        self._url = f"postgresql://{rest}"
        self._failure: type[Exception] = sqlite3.Error
        if self._file is None:
            import psycopg  # Slow to import.

            self._failure = psycopg.Error

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()

    def create_table(self) -> None:
        with self._connected(create=True) as connection:
            self._outbox.create_table(connection)

    def due(self, now: int, limit: int) -> list[Row]:
        # No mark of how far the relay has come: a row with a lower id may yet commit.
        return self._rows("rejection IS NULL AND not_before <= ? ORDER BY id LIMIT ?", now, limit)

    def rejected(self, limit: int | None) -> list[Row]:
        return self._rows("rejection IS NOT NULL ORDER BY id LIMIT ?", limit or 2**62)

    def count_waiting(self) -> int:
        return int(self._run(f"SELECT count(*) FROM {self._table} WHERE rejection IS NULL")[0][0])

    def delete(self, ids: Sequence[int]) -> None:
        self._change(f"DELETE FROM {self._table} WHERE", ids)

    def postpone(self, ids: Sequence[int], until: int) -> None:
        self._change(f"UPDATE {self._table} SET not_before = ? WHERE", ids, until)

    def reject(self, row: int, reason: str) -> None:
        self._change(f"UPDATE {self._table} SET rejection = ? WHERE", [row], reason.replace("\0", ""))

    def requeue(self, ids: Sequence[int] | None) -> list[int]:
        """Puts these rejected rows back, or all of them. Returns the ids of those that it found."""
        sql = f"UPDATE {self._table} SET rejection = NULL, not_before = 0 WHERE rejection IS NOT NULL"
        if ids is None:
            return sorted(row[0] for row in self._run(f"{sql} RETURNING id"))
        return self._change(f"{sql} AND", ids)

    def discard(self, ids: Sequence[int]) -> list[int]:
        return self._change(f"DELETE FROM {self._table} WHERE rejection IS NOT NULL AND", ids)

    def _rows(self, where: str, *values: object) -> list[Row]:
        columns = "id, kind, idempotency_key, CAST(body AS TEXT), CAST(created_at AS TEXT), rejection"
        return [Row(*row) for row in self._run(f"SELECT {columns} FROM {self._table} WHERE {where}", *values)]

    def _change(self, sql: str, ids: Sequence[int], *values: object) -> list[int]:
        changed: list[int] = []
        for start in range(0, len(ids), _IDS_AT_ONCE):
            some = ids[start : start + _IDS_AT_ONCE]
            rows = self._run(f"{sql} id IN ({', '.join('?' * len(some))}) RETURNING id", *values, *some)
            changed += (row[0] for row in rows)
        return sorted(changed)

    def _run(self, sql: str, *values: object) -> list[Any]:
        """Each statement commits by itself, so no lock is held while the server is called."""
        with self._connected() as connection:
            return list(connection.execute(sql if self._file else sql.replace("?", "%s"), values).fetchall())

    @contextmanager
    def _connected(self, *, create: bool = False) -> Iterator[Any]:
        try:
            self._connection = self._connection or self._connect(create)
            yield self._connection
        except self._failure as error:
            self.close()
            cause = str(error).partition("\n")[0].rstrip(".")
            if "no such table" in cause or getattr(error, "sqlstate", None) == "42P01":
                cause = f"it has no table {self._outbox.table}. `tidings relay init` makes it"
            raise DatabaseFailed(f"Cannot use {self._file or 'the database'}: {cause}.") from error

    def _connect(self, create: bool) -> Any:
        if self._file:
            uri = f"{self._file.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
            connection = sqlite3.connect(uri, uri=True, isolation_level=None)
            # One row that is not UTF-8 must fail alone, and not the query that reads it with the others.
            connection.text_factory = partial(bytes.decode, errors="surrogateescape")
            return connection
        import psycopg

        try:
            options: dict[str, Any] = {"connect_timeout": 10} | psycopg.conninfo.conninfo_to_dict(self._url)
        except psycopg.Error:
            # The driver's own message would quote the password.
            raise BadArgument(
                "The database's URL must be like postgresql://user:password@host/name."
            ) from None
        # Nothing is prepared, which suits a pooler and keeps no plan made while the table was empty.
        return psycopg.connect(autocommit=True, prepare_threshold=None, **options)
