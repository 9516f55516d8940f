"""All that differs between SQLite and PostgreSQL, apart from their SQL: connecting, locking and failing."""

import fcntl
import re
import sqlite3
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from tidings.errors import CannotStart
from tidings.storage.sql import Dialect, PostgresDialect, SqliteDialect
from tidings.storage.transaction import Connection

_ONE_SERVER = "Another Tidings server is using {}. Stop it first: an embedded database has one server."


class Engine(ABC):
    dialect: Dialect
    description: str
    sqlalchemy_url: str
    begin_read: str
    begin_write: str
    # Whether a small read is cheaper than the trip to a thread.
    in_process: bool

    @abstractmethod
    def connect(self, *, writer: bool) -> Connection:
        """The writer's connection also holds the lock that keeps a second server out."""

    @abstractmethod
    def outage(self, error: BaseException) -> str | None:
        """The cause, if the database failed rather than our query."""

    @abstractmethod
    def has_table(self, connection: Connection, name: str) -> bool: ...

    def close(self) -> None:  # noqa: B027
        """Releases what outlives the connections."""


class Sqlite(Engine):
    sqlalchemy_url = "sqlite://"
    begin_read = "BEGIN"
    begin_write = "BEGIN IMMEDIATE"
    in_process = True

    _OUTAGES = frozenset(
        getattr(sqlite3, f"SQLITE_{name}")
        for name in ("FULL", "IOERR", "BUSY", "LOCKED", "CANTOPEN", "READONLY", "CORRUPT", "NOTADB", "NOMEM")
    )

    def __init__(self, path: Path) -> None:
        if sqlite3.sqlite_version_info < (3, 35):
            raise CannotStart(
                f"Tidings needs SQLite 3.35 or later; this Python has {sqlite3.sqlite_version}."
            )
        self.dialect = SqliteDialect()
        self.description = f"SQLite at {path}"
        self._path = path
        self._lock = path.with_suffix(".lock").open("w")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise CannotStart(_ONE_SERVER.format(path)) from None
        path.touch(mode=0o600)

    def connect(self, *, writer: bool) -> Connection:
        # `mode=rw`, so that a file that has gone is an error and not a new, empty database.
        uri = f"{self._path.absolute().as_uri()}?mode=rw"
        connection = sqlite3.connect(
            uri, uri=True, isolation_level=None, check_same_thread=False, cached_statements=512
        )
        pragmas = ["temp_store = MEMORY", "automatic_index = OFF", "cache_size = -4000"]
        if writer:
            pragmas += ["journal_mode = WAL", "synchronous = FULL", "fullfsync = ON", "cache_size = -24000"]
            pragmas += [
                "wal_autocheckpoint = 4000",
                f"journal_size_limit = {64 << 20}",
                "secure_delete = FAST",
            ]
        for pragma in pragmas:
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def outage(self, error: BaseException) -> str | None:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        return str(error) if code in self._OUTAGES else None

    def has_table(self, connection: Connection, name: str) -> bool:
        return bool(connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [name]).fetchall())

    def close(self) -> None:
        self._lock.close()


class Postgres(Engine):
    sqlalchemy_url = "postgresql+psycopg://"
    begin_read = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    begin_write = "BEGIN"
    in_process = False

    LOCK = int.from_bytes(b"tidings")
    # Every query is a lookup by key. Statistics lag behind a table that grows by the second, and would
    # otherwise have the planner read all of it.
    _PLANNER = ("enable_seqscan", "enable_hashjoin", "enable_mergejoin", "enable_bitmapscan", "jit")

    def __init__(self, url: str) -> None:
        import psycopg  # Slow to import, and most installs are on SQLite.

        self._driver: Any = psycopg
        try:
            given = psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.Error:
            raise CannotStart("`database_url` must be like postgresql://user:password@host/name.") from None
        self._options = {"connect_timeout": 5, "tcp_user_timeout": 15_000, "keepalives_idle": 10} | given
        self.dialect = PostgresDialect()
        self.description = (
            f"PostgreSQL database {given.get('dbname', '')} on {given.get('host', 'this machine')}"
        )

    def connect(self, *, writer: bool) -> Connection:
        options = self._options | {"client_encoding": "utf8"}
        connection: Connection = self._driver.connect(**options, autocommit=True, prepare_threshold=None)
        connection.execute(";".join(f"SET {setting} = off" for setting in self._PLANNER))
        if writer:
            self._lock(connection)
        return connection

    def _lock(self, connection: Connection) -> None:
        # A killed server's session may take a moment to end.
        connection.execute("SET lock_timeout = '2s'")
        try:
            connection.execute("SELECT pg_advisory_lock(%s)", [self.LOCK])
        except self._driver.errors.LockNotAvailable:
            connection.close()
            raise CannotStart(_ONE_SERVER.format(f"the {self.description}")) from None
        connection.execute("RESET lock_timeout")

    def outage(self, error: BaseException) -> str | None:
        if isinstance(error, CannotStart):
            return error.detail
        failures = self._driver.OperationalError, self._driver.errors.ReadOnlySqlTransaction
        return re.sub(r"\s+", " ", str(error)) if isinstance(error, failures) else None

    def has_table(self, connection: Connection, name: str) -> bool:
        return connection.execute("SELECT to_regclass(%s)", [name]).fetchone()[0] is not None
